"""Time the audit of 10,000 traces of 30 actions, from a file to the summary, and the report of one long turn.

python benchmarks/audit.py
"""

import json
import random
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from string import ascii_lowercase

from planroute import Limits, ScriptedModel, Shop, create_plan_agent
from planroute.audit import audit, read_traces, summarize
from planroute.audit.report import turn_report
from planroute.state.journal import Journal

TRACES, ACTIONS, STEPS = 10_000, 30, 8

# A step and the action that carries it out. Names and numbers are random, so that caches help little.
PAIRS = {
    "generic": [
        ("Find the customer {Name}", "find_customer(name='{Name}')"),
        ("Get the orders of customer {n}", "list_orders(customer_id={n})"),
        ("Check the stock of {name}", "check_stock(product='{name}')"),
        ("Refund order {n}", "refund_order(order_id={n})"),
        ("Email {name}@example.com", "send_email(to='{name}@example.com', body='About order {n}')"),
        ("Save a note to {name}.md", "write_file(path='{name}.md', content='Order {n} is done')"),
    ],
    "alfworld": [
        ("Go to cabinet {n}", "go to cabinet {n}"),
        ("Open drawer {n}", "open drawer {n}"),
        ("Find and take mug {n}", "take mug {n} from shelf 2"),
        ("Rinse bowl {n} in the sink", "clean bowl {n} with sinkbasin 1"),
        ("Put the egg on countertop {n}", "put egg 1 in/on countertop {n}"),
    ],
    "web": [
        ("Open the {name} page", "goto [http://shop.test/{name}]"),
        ("Search for '{name}'", "type [{n}] [{name}] [1]"),
        ("Click the {Name} link", "[link] {Name} -> CLICK"),
        ("Scroll down", "scroll [down]"),
    ],
    "swe": [
        ("Locate {name}", "grep -rn {name} src/"),
        ("Read {name}.py", "cat src/{name}.py"),
        ("Fix the check in {name}.py", "sed -i '{n}s/a/b/' src/{name}.py"),
        ("Run the tests", "cd /repo && python -m pytest tests/test_{name}.py"),
    ],
}


def trace(pairs: list[tuple[str, str]], rng: random.Random) -> dict[str, list[str]]:
    """Every other one, by chance, has a plan whose steps are in another order than its actions."""
    done = []
    for step, action in rng.choices(pairs, k=ACTIONS):
        name = "".join(rng.choices(ascii_lowercase, k=7))
        values = {"name": name, "Name": name.title(), "n": rng.randrange(1, 100_000)}
        done.append((step.format(**values), action.format(**values)))
    chosen = rng.sample(range(ACTIONS), STEPS)
    plan = [done[index][0] for index in (sorted(chosen) if rng.random() < 0.5 else chosen)]
    return {"plan": plan, "actions": [action for _, action in done]}


def timed(label: str, work: Callable[[], object]) -> None:
    wall, cpu = time.perf_counter(), time.process_time()
    result = work()
    print(f"{label:<28} {time.perf_counter() - wall:6.2f} s wall {time.process_time() - cpu:6.2f} s CPU  {result}")


def many_traces(rules: str, path: Path) -> None:
    rng = random.Random(7)
    path.write_text("\n".join(json.dumps(trace(PAIRS[rules], rng)) for _ in range(TRACES)))
    timed(rules, lambda: summarize(audit(each, rules) for each in read_traces(path)).metrics["verdicts"])


def long_turn(length: int) -> None:
    steps = [{"id": f"s{n}", "tool": "check_stock", "args": {"product": "${s0.product}"}} for n in range(length)]
    steps[0]["args"] = {"product": "mug"}
    limits = Limits(max_steps=length, max_tool_calls=length)
    agent = create_plan_agent(ScriptedModel({}), environment=Shop(), limits=limits)
    journal = Journal(agent.invoke({"plan": {"steps": steps, "answer": "Done."}})["ledger"])
    timed(f"report of {length:,} call steps", lambda: turn_report(journal)["structure"])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for name in PAIRS:
            many_traces(name, Path(folder, "traces.jsonl"))
    long_turn(1000)
    long_turn(4000)
