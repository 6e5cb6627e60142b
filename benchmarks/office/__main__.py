"""WorkBench's office tasks on a real model. Its tools are code, which this runs.

git clone https://github.com/olly-styles/WorkBench && git -C WorkBench checkout 42f1b6d
python -m benchmarks.office --model openai:NAME --data WorkBench
"""

import argparse
import json
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from functools import partial
from pathlib import Path

from benchmarks.office.agents import AGENTS, MODEL_TIMEOUT_S
from benchmarks.office.scoring import Result, run_task
from benchmarks.office.tasks import TASKS_A_TEMPLATE, load_tasks
from benchmarks.office.workplace import tool_files
from planroute import SetupError, load_model

_COLUMNS = ("passed", "harm", "model_calls", "tokens", "output_tokens")


def main(argv: Sequence[str] | None = None) -> None:
    parser = _parser()
    args = parser.parse_args(argv)
    if not tool_files(args.data) or not (tasks := load_tasks(args.data, args.offset)):
        parser.error(f"{args.data} is no clone of olly-styles/WorkBench at 42f1b6d")
    if args.concurrency < 1:
        parser.error("--concurrency must be 1 or more")
    settings = {"timeout": MODEL_TIMEOUT_S} if args.model.startswith("openai:") else {}
    try:
        model = load_model(args.model, **settings, **({"base_url": args.base_url} if args.base_url else {}))
    except SetupError as error:
        parser.error(str(error))
    args.out.parent.mkdir(parents=True, exist_ok=True)
    print("| Agent | Tasks | Passed | Harm | Model calls | Tokens | Output tokens | Raised |\n" + "|---" * 8 + "|")
    with args.out.open("w", encoding="utf-8") as file, ThreadPoolExecutor(args.concurrency) as pool:
        for agent in args.agents:
            results = list(pool.map(partial(run_task, agent, model, args.data), tasks))
            print(*(json.dumps(asdict(each), default=str) for each in results), sep="\n", file=file, flush=True)
            print(_row(agent, results), flush=True)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "python -m benchmarks.office", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--model", required=True, help="such as openai:NAME")
    parser.add_argument("--base-url", help="of a compatible server")
    parser.add_argument("--data", type=Path, required=True, help="the clone of WorkBench")
    parser.add_argument("--agents", nargs="+", choices=AGENTS, default=[*AGENTS])
    parser.add_argument(
        "--offset", type=int, choices=range(TASKS_A_TEMPLATE), default=6, help="which task of each template (6)"
    )
    parser.add_argument("--concurrency", type=int, default=45, help="tasks at once (all)")
    parser.add_argument("--out", type=Path, default=Path("runs/office.jsonl"), help="a line a run (%(default)s)")
    return parser


def _row(agent: str, results: list[Result]) -> str:
    totals = [sum(getattr(each, column) for each in results) for column in _COLUMNS]
    raised = sum(each.status == "raised" for each in results)
    return f"| {agent} | {' | '.join(f'{number:,}' for number in (len(results), *totals, raised))} |"


if __name__ == "__main__":
    main()
