"""What a user waits and pays for: model calls, tokens and wall time."""

import gc
import json
import random
import statistics
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage

from benchmarks.peers.contenders import ALL, PLANROUTE, STATEMENTS, Contender
from benchmarks.peers.figures import Figure, Goal, against_peers
from benchmarks.peers.job import Job, Record, reader, record
from planroute.models.local import DEFAULT_MODEL


@dataclass
class Transcript:
    """Each call to the model as text: the tools' schemas, the response schema, the messages and the reply."""

    calls: list[str] = field(default_factory=list)

    def hear(self, messages: list[BaseMessage], options: dict[str, Any], reply: AIMessage) -> None:
        schemas = [*options.get("tools", ()), *filter(None, [options.get("schema")])]
        self.calls.append("\n".join([*map(json.dumps, schemas), *map(_chat_text, (*messages, reply))]))

    def tokens(self) -> int:
        from huggingface_hub import hf_hub_download
        from tokenizers import Tokenizer

        tokenizer = Tokenizer.from_file(hf_hub_download(DEFAULT_MODEL, "tokenizer.json")).compile()
        return sum(len(tokenizer.encode(text, add_special_tokens=False).ids) for text in self.calls)


def _chat_text(message: BaseMessage) -> str:
    calls = [json.dumps({"name": c["name"], "arguments": c["args"]}) for c in getattr(message, "tool_calls", ())]
    return f"<|im_start|>{message.type}\n{message.text}{''.join(calls)}<|im_end|>"


def _seconds(contender: Contender, job: Job, *chains: int, **model: Any) -> float:
    agent = contender.agent(job, **model)
    gc.collect()
    started = time.perf_counter()
    # LangGraph's default pool has too few threads to run twelve calls at once.
    contender.run(agent, job, *chains, max_concurrency=16)
    return time.perf_counter() - started


def chain() -> Iterator[Figure]:
    """10 dependent calls with 1 KB results: model calls, tokens, and wall time at 1 s a model call."""
    job = Job([reader()] * 10)
    entries = {each.name: (each, False) for each in ALL} | {"planroute, reply after the results": (PLANROUTE, True)}
    calls, tokens, seconds = {}, {}, {}
    for name, (contender, words_reply) in entries.items():
        heard = Transcript()
        _seconds(contender, job, 0, words_reply=words_reply, listener=heard.hear)
        calls[name], tokens[name] = len(heard.calls), heard.tokens()
        seconds[name] = _seconds(contender, job, 0, words_reply=words_reply, seconds=1)
    yield Figure("Chain of 10: model calls", calls, goal=Goal("planroute's", calls["planroute"], 1))
    yield against_peers("Chain of 10: tokens, in and out", tokens, "", 1 / 3)
    yield against_peers("Chain of 10: wall time at 1 s a model call", seconds, "s", 1 / 3)


def reads() -> Iterator[Figure]:
    """48 blocking reads of 50 to 500 ms in 12 chains, with a model that takes no time."""
    chains, links, draw = range(12), range(4), random.Random(7)
    waits = {f"k{chain}-{link}": draw.uniform(0.05, 0.5) for chain in chains for link in links}

    def slow(key: str) -> Record:
        time.sleep(waits[key])
        return record(key)

    seconds = {}
    for contender in (*ALL, STATEMENTS):
        _seconds(contender, Job([reader()]), 0)
        job = Job([reader(slow)] * len(links))
        seconds[contender.name] = statistics.median(_seconds(contender, job, *chains) for _ in range(5))
    path = max(sum(waits[f"k{chain}-{link}"] for link in links) for chain in chains)
    goal = Goal("times the critical path", max(seconds[PLANROUTE.name], seconds[STATEMENTS.name]) / path, 1.1)
    yield Figure("48 reads in 12 chains: wall time", {**seconds, "the critical path": path}, "s", goal)
