"""tau-bench's retail conversations on a real model. Its tools and tasks are code, which this runs.

git clone https://github.com/sierra-research/tau-bench && git -C tau-bench checkout 59a200c
python -m benchmarks.retail --model openai:NAME --data tau-bench
"""

import argparse
import json
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from functools import partial
from pathlib import Path

from langchain_core.language_models import BaseChatModel

from benchmarks.retail.conversation import AGENTS, MODEL_TIMEOUT_S, Result, converse
from benchmarks.retail.shop import RETAIL, load_tasks
from planroute import SetupError, load_model

_HEAD = "| Agent | Conversations | Passed | Turns | Model calls | Tokens | Unproposed changes | Least prefix |"


def main(argv: Sequence[str] | None = None) -> None:
    parser = _parser()
    args = parser.parse_args(argv)
    if not (args.data / RETAIL / "tasks_dev.py").exists():
        parser.error(f"{args.data} is no clone of sierra-research/tau-bench at 59a200c")
    if args.offset < 0 or args.count < 1 or not (tasks := load_tasks(args.data)[args.offset :][: args.count]):
        parser.error("--offset and --count choose no task")
    try:
        model = _model(args.model, args.base_url)
        customer = _model(args.customer or args.model, args.customer_base_url or args.base_url)
    except SetupError as error:
        parser.error(str(error))
    args.out.parent.mkdir(parents=True, exist_ok=True)
    print(f"{_HEAD}\n{'|---' * 8}|")
    with args.out.open("w", encoding="utf-8") as file, ThreadPoolExecutor(min(len(tasks), 24)) as pool:
        for agent in args.agents:
            results = list(pool.map(partial(converse, agent, model, customer, args.data), tasks))
            print(*(json.dumps(asdict(each)) for each in results), sep="\n", file=file, flush=True)
            print(_row(agent, results), flush=True)


def _model(name: str, base_url: str | None) -> BaseChatModel:
    settings = {"timeout": MODEL_TIMEOUT_S} if name.startswith("openai:") else {}
    return load_model(name, **settings, **({"base_url": base_url} if base_url else {}))


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "python -m benchmarks.retail", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--model", required=True, help="such as openai:NAME")
    parser.add_argument("--base-url", help="of a compatible server")
    parser.add_argument("--customer", help="the model that plays the customer (the same)")
    parser.add_argument("--customer-base-url", help="(the same)")
    parser.add_argument("--data", type=Path, required=True, help="the clone of tau-bench")
    parser.add_argument("--agents", nargs="+", choices=AGENTS, default=[*AGENTS])
    parser.add_argument("--offset", type=int, default=120, help="the first task (%(default)s)")
    parser.add_argument("--count", type=int, default=24, help="(%(default)s)")
    parser.add_argument("--out", type=Path, default=Path("runs/retail.jsonl"), help="a line a run (%(default)s)")
    return parser


def _row(agent: str, results: list[Result]) -> str:
    totals = [sum(getattr(each, name) for each in results) for name in ("passed", "turns", "model_calls", "tokens")]
    unproposed = "" if agent == "create_agent" else sum(each.unproposed for each in results)
    least = min((share for each in results for share in each.prefix_shares), default=1)
    return f"| {agent} | {' | '.join(f'{n:,}' for n in (len(results), *totals))} | {unproposed} | {least:.0%} |"


if __name__ == "__main__":
    main()
