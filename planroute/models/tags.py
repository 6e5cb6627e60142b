"""A planner's message: a plan between tags, or else words for the user."""

import html
import re
from collections.abc import Mapping
from typing import NamedTuple

from planroute.state.errors import Faults

ALL_TOOLS = "*"

_OPENING = re.compile(r"""^[ \t]*<plan((?:\s+\w+\s*=\s*(?:"[^"]*"|'[^']*'))*)\s*(/?)>""", re.MULTILINE)
_ATTRIBUTE = re.compile(r"""(\w+)\s*=\s*(?:"([^"]*)"|'([^']*)')""")
_FENCED = re.compile(r"\A\s*```\w*[ \t]*\n(.*?)\n?[ \t]*```\s*\Z", re.DOTALL)


class Tagged(NamedTuple):
    attributes: dict[str, str]
    body: str

    def words(self, name: str) -> list[str]:
        return re.findall(r"""[^\s,!\[\]'"]+""", self.attributes.get(name, ""))


def unfenced(text: str) -> str:
    return found[1] if (found := _FENCED.match(text)) else text


def tagged_plan(text: str) -> Tagged | None:
    """Words before the tag are the model's thoughts. Raises Faults."""
    text = unfenced(text)
    if not (opening := _OPENING.search(text)):
        if "</plan>" in text and text.rstrip().endswith("</plan>"):
            raise Faults('a plan starts on a line of its own with <plan>, or with <plan mode="…" may_change="…">')
        return None
    attributes = {name: html.unescape(one or other) for name, one, other in _ATTRIBUTE.findall(opening[1])}
    body, closing, after = text[opening.end() :].rpartition("</plan>")
    if not closing and not opening[2]:
        raise Faults("the plan has no </plan>, so it may be incomplete")
    if after.strip(" \n`"):
        raise Faults("nothing may follow </plan>: what is for the user goes into reply(…) or ask(…)")
    return Tagged(attributes, unfenced(body))


def with_tags(body: str, attributes: Mapping[str, str]) -> str:
    listed = "".join(f' {name}="{html.escape(value)}"' for name, value in attributes.items())
    return f"<plan{listed}>\n{body}\n</plan>"
