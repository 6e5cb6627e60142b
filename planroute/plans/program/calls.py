"""A call's arguments: those for the tool, and those that make its contract."""

from collections.abc import Mapping, Sequence
from typing import TypeVar

from planroute.plans.names import identifiers
from planroute.tools.tool import Tool

T = TypeVar("T")

OPTIONS = ("expect", "defaults", "retries", "backoff_s", "timeout_s", "fallback", "repeat", "raw")
"""What a step of a plan file can say, and `raw`, which keeps JSON as text."""
GOAL_PARAMETERS = ("text", "tools")


def bind(tool: Tool | None, args: Sequence[T], named: Mapping[str, T]) -> tuple[dict[str, T], dict[str, T]]:
    """The arguments by parameter, and the options. With no tool it is a goal. Raises TypeError."""
    own: Sequence[str] = list(tool.parameters["properties"]) if tool else GOAL_PARAMETERS
    title = tool.name if tool else "goal"
    if len(args) > len(own):
        raise TypeError(f"{title} takes {len(own)} arguments at most, and got {len(args)}")
    by_word = {word: name for name, word in identifiers(own).items()}
    arguments, options = dict(zip(own, args, strict=False)), {}
    for word, value in named.items():
        name = word if word in own else by_word.get(word, word)
        # A tool's own parameter wins. The option is then spelt with a last underscore.
        if name not in own and name.removesuffix("_") in OPTIONS:
            options[name.removesuffix("_")] = value
        elif name in arguments:
            raise TypeError(f"{title} got two values for {name}")
        else:
            arguments[name] = value
    return arguments, options
