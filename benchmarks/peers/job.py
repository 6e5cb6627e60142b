"""The work that every agent is given: follow chains of records, each of which names the next."""

import random
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from langchain_core.tools import BaseTool, tool
from typing_extensions import TypedDict

from planroute import read_only

_WORDS = re.findall(
    r"\w+",
    """the a of to and in for with was is has not on at by from order customer parcel invoice warehouse courier
    address refund payment account week morning delayed shipped received asked confirmed damaged replaced""",
)
_TEXTS = [" ".join(random.Random(seed).choices(_WORDS, k=300))[:1000] for seed in range(64)]


class Record(TypedDict):
    next: str
    text: str


def record(key: str) -> Record:
    """The record at a key such as `k7-0`, whose next is `k7-1`. It has 1 KB of text."""
    chain, number = key.split("-")
    return {"next": f"{chain}-{int(number) + 1}", "text": _TEXTS[int(number) % len(_TEXTS)]}


def reader(function: Callable[[str], Any] = record) -> BaseTool:
    return read_only(tool("read_record", description="Give the record with this key.")(function))


def writer(function: Callable[[str], Any] = record) -> BaseTool:
    return tool("close_record", description="Close the record with this key, and give it.")(function)


@dataclass(frozen=True)
class Job:
    calls: Sequence[BaseTool]
    """The tool for each link of a chain."""
    spare_tools: Sequence[BaseTool] = ()

    @property
    def tools(self) -> list[BaseTool]:
        return list({each.name: each for each in (*self.calls, *self.spare_tools)}.values())

    def task(self, *chains: int) -> str:
        starts = ", ".join(f"k{chain}-0" for chain in chains)
        return f"Go through {len(self.calls)} records, and say which key comes next. Start at: {starts}"

    def is_done(self, out: dict[str, Any], *chains: int) -> bool:
        return out["messages"][-1].text == answer([f"k{chain}-{len(self.calls)}" for chain in chains])

    def check(self, out: dict[str, Any], *chains: int) -> None:
        assert self.is_done(out, *chains), out["messages"][-1].text


def starts_in(prompt: str) -> list[str]:
    return re.findall(r"k\d+-0", prompt.rpartition("Start at: ")[2].partition("\n")[0])


def answer(keys: Sequence[str]) -> str:
    return f"Next: {', '.join(keys)}."
