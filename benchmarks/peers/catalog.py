"""What tools cost that the task has no use for."""

from collections.abc import Iterator
from itertools import islice, product

from langchain_core.tools import BaseTool, StructuredTool

from benchmarks.peers.contenders import ALL
from benchmarks.peers.figures import Figure, Goal
from benchmarks.peers.job import Job, reader
from benchmarks.peers.latency import Transcript

_THINGS = """account address alert asset booking branch budget campaign carrier claim comment contact contract coupon
customer device discount document employee event expense invoice lead lease licence meeting message note order parcel
payment permit policy product project quote receipt refund report review route shift shipment subscription supplier
task team ticket vehicle warehouse""".split()
_ID = {"id": {"type": "string", "description": "As a search or a listing gives it."}}
_FIELDS = {
    "title": {"type": "string", "description": "A short name that people see in lists."},
    "owner": {"type": "string", "description": "The email address of the person in charge."},
    "status": {"enum": ["draft", "open", "closed"]},
}
_PAGE = {"limit": {"type": "integer", "description": "How many to give at most.", "default": 20}}
_ACTIONS = {
    "get": ("Get one {} with all its fields and its history.", _ID),
    "list": ("List each {} that has these fields, the newest first.", _FIELDS | _PAGE),
    "search": ("Find a {} by words in its title or its notes.", {"query": {"type": "string"}} | _PAGE),
    "create": ("Create a {}, and notify its owner.", _FIELDS),
    "update": ("Change some fields of a {}. The others stay as they are.", _ID | _FIELDS),
    "delete": ("Delete a {} for good. This cannot be undone.", _ID),
}


def _spare_tools(count: int) -> list[BaseTool]:
    return [
        StructuredTool(
            name=f"{action}_{thing}",
            description=about.format(thing),
            args_schema={"type": "object", "properties": parameters},
            func=dict,
            metadata={"readOnlyHint": action in ("get", "list", "search")},
        )
        for thing, (action, (about, parameters)) in islice(product(_THINGS, _ACTIONS.items()), count)
    ]


def tools() -> Iterator[Figure]:
    """The tokens of the first model call, with 30 tools and with 300."""
    ours = []
    for count in (30, 300):
        job, tokens = Job([reader()], _spare_tools(count - 1)), {}
        for contender in ALL:
            heard = Transcript()
            contender.run(contender.agent(job, listener=heard.hear), job, 0)
            tokens[contender.name] = Transcript(heard.calls[:1]).tokens()
        ours.append(tokens["planroute"])
        goal = Goal("planroute's, against 30 tools", ours[-1] / ours[0], 1.5) if len(ours) > 1 else None
        yield Figure(f"{count} tools: tokens of the first model call", tokens, goal=goal)
