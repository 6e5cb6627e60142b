"""A user's tools file. Payments go to payments.txt in the working directory, so that any process can count them."""

import os
import subprocess
import sys
import time
from pathlib import Path

from langgraph.config import get_stream_writer
from langgraph.types import interrupt

from planroute import read_only


@read_only
def echo(value):
    return value


def pay(to: str, amount: int) -> dict[str, int]:
    """With a file named hang-TO there, it pays and then waits for that file to go. With drop-TO, its answer is lost."""
    with Path("payments.txt").open("a") as payments:
        print(to, amount, file=payments)
    if Path(f"drop-{to}").exists():
        raise ConnectionResetError
    while Path(f"hang-{to}").exists():
        time.sleep(0.01)
    return {"paid": amount}


def ask_colour() -> str:
    return interrupt({"kind": "approval", "question": "Which colour?"})


@read_only
def chatter() -> str:
    print("from print")
    os.write(1, b"from the descriptor\n")
    subprocess.run([sys.executable, "-S", "-c", "print('from a child')"], check=True)
    for chunk in ("50%", {"type": "step"}, {"type": ["step"], "at": 1.0}):
        get_stream_writer()(chunk)
    return "said"


@read_only
def broken() -> str:
    raise OSError("the line is down")


@read_only
def leave() -> str:
    sys.exit(0)
