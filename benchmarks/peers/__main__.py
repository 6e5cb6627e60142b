"""Print each figure beside its goal, and exit with 1 if one is missed: python -m benchmarks.peers [ROW ...]"""

import argparse
import os
import platform
import sys
from importlib.metadata import version

from benchmarks.peers.catalog import tools
from benchmarks.peers.commands import audit, start
from benchmarks.peers.crowd import RUNS, crowd
from benchmarks.peers.features import features
from benchmarks.peers.growth import approvals, long, turns
from benchmarks.peers.latency import chain, reads
from benchmarks.peers.overhead import steps, turn

# The crowd comes first: a process that it starts inherits the peak memory of this one.
_ROWS = (crowd, chain, reads, tools, steps, turn, long, turns, approvals, features, audit, start)
ROWS = {row.__name__: row for row in _ROWS}


def main() -> bool:
    parser = argparse.ArgumentParser(
        "python -m benchmarks.peers",
        epilog="\n".join(f"{name:<11}{row.__doc__}" for name, row in ROWS.items()),
        formatter_class=argparse.RawTextHelpFormatter,
    )
    parser.add_argument("rows", nargs="*", metavar="ROW", help="the rows to run; by default, all")
    parser.add_argument("--runs", type=int, default=RUNS, help="of the row crowd (%(default)s)")
    args = parser.parse_args()
    names = args.rows or ROWS
    if unknown := set(names) - set(ROWS):
        parser.error(f"there is no row {unknown.pop()!r}; the rows are: {', '.join(ROWS)}")
    versions = ", ".join(f"{name} {version(name)}" for name in ("planroute", "langchain", "deepagents", "langgraph"))
    print(f"{versions}; Python {platform.python_version()}, {os.cpu_count()} cores. The model is scripted.")
    missed = False
    for name in (name for name in ROWS if name in names):
        for figure in crowd(args.runs) if name == "crowd" else ROWS[name]():
            print(f"\n{figure}", flush=True)
            missed |= bool(figure.goal and not figure.goal.met)
    return missed


if __name__ == "__main__":
    sys.exit(main())
