"""An agent for Aegra that asks before it pays. A supplied program, such as payday.py, needs no model."""

import os
from pathlib import Path

from planroute import create_plan_agent


def pay(to: str, amount: int) -> str:
    """Pay someone."""
    with Path(os.environ.get("PAYMENTS", "payments.txt")).open("a") as file:
        file.write(f"{to} {amount}\n")
    return f"Paid {amount} to {to}."


# No checkpointer: the server brings its own.
graph = create_plan_agent(os.environ.get("PLANROUTE_MODEL", "local"), [pay], approve="writes")
