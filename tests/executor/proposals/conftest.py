import asyncio

import pytest
from langgraph.checkpoint.memory import InMemorySaver

from planroute import ScriptedModel, create_plan_agent, read_only

THREAD = {"configurable": {"thread_id": "1"}}
YES, NO, CONTINUE = {"confirm": True}, {"confirm": False}, "<plan>continue</plan>"
BOTH = [(1, 10), (2, 20)]
REFUND_ALL = """late = list_late()
confirm(f"Refund {len(late)} orders?")
for order in late:
    assert refund(order["id"], order["amount"])["receipt"]
reply("Refunded.")"""
FILE = {
    "steps": [
        {"id": "late", "tool": "list_late"},
        {
            "id": "r",
            "tool": "refund",
            "for_each": "${late}",
            "args": {"order": "${item.id}", "amount": "${item.amount}"},
        },
    ]
}


class Desk:
    """A support desk whose agent is built anew for each turn, as in another process."""

    def __init__(self, is_async):
        self.late, self.made, self.reads = {1: 10, 2: 20}, [], 0
        self.saver, self.options, self.is_async = InMemorySaver(), {}, is_async

    def tools(self):
        @read_only
        def list_late() -> list:
            """The late orders."""
            self.reads += 1
            return [{"id": order, "amount": amount} for order, amount in self.late.items()]

        def refund(order: int, amount: int) -> dict:
            """Refund an order."""
            if amount < 0:
                raise ValueError("declined")
            self.made.append((order, amount))
            self.late.pop(order, None)
            return {"receipt": f"r{order}"}

        def mail(text: str) -> dict:
            """Send a mail."""
            self.made.append(text)
            return {"sent": True}

        return [list_late, refund, mail]

    def send(self, given, *replies, **script):
        self.model = ScriptedModel(**script) if script else ScriptedModel(list(replies))
        agent = create_plan_agent(self.model, self.tools(), checkpointer=self.saver, **self.options)
        given = {"messages": given} if isinstance(given, str) else given
        return asyncio.run(agent.ainvoke(given, THREAD)) if self.is_async else agent.invoke(given, THREAD)


@pytest.fixture(params=["invoke", "ainvoke"])
def desk(request):
    return Desk(request.param == "ainvoke")


def plan(program, attributes=""):
    return f"<plan {attributes}>\n{program}\n</plan>"


def refunds(*pairs):
    return [{"tool": "refund", "args": {"order": order, "amount": amount}} for order, amount in pairs]
