"""Tools that log their calls, and scripts that take the same steps through each of the four modes."""

from typing import TypedDict

from langgraph.types import Command

from planroute import ScriptedModel, create_plan_agent, idempotent, read_only, tool_call
from planroute.plans.references import references

MODES = ("predefined", "sequential", "hierarchical", "search")
THREAD = {"configurable": {"thread_id": "thread"}}


class User(TypedDict):
    id: int
    email: str


class World:
    """`log` holds every call that reached a tool. A tool in `broken` raises that error."""

    def __init__(self):
        self.log = []
        self.broken = {}

    def _note(self, name, *args):
        self.log.append((name, *args))
        if name in self.broken:
            raise self.broken[name]

    def called(self, name):
        return [call[1:] for call in self.log if call[0] == name]

    @property
    def tools(self):
        @read_only
        def find_user(name: str) -> User:
            """Find a user."""
            self._note("find_user", name)
            return {"id": 7, "email": f"{name.lower()}@example.com"}

        @read_only
        def echo(value):
            """Give the value back."""
            self._note("echo", value)
            return value

        @idempotent
        def set_flag(on: bool) -> bool:
            """Set the flag."""
            self._note("set_flag", on)
            return on

        def pay(user_id: int, amount: float) -> dict:
            """Pay a user."""
            self._note("pay", user_id, amount)
            return {"receipt": len(self.called("pay"))}

        def email(to: str, body: str = "") -> str:
            """Send an email."""
            self._note("email", to, body)
            return "emailed"

        def sms(to: str) -> str:
            """Send a text."""
            self._note("sms", to)
            return "texted"

        return [find_user, echo, set_flag, pay, email, sms]

    def agent(self, model=None, extra=(), **options):
        return create_plan_agent(model or ScriptedModel({}), [*self.tools, *extra], **options)

    def run(self, *steps, answer="done", extra=(), inputs=None, **options):
        """Run a supplied plan with no model."""
        agent = self.agent(extra=extra, **options)
        return agent.invoke({"plan": {"steps": list(steps), "answer": answer}, "inputs": inputs}, THREAD)


def step(id, tool, /, **args):
    return {"id": id, "tool": tool, "args": args}


def events(out, kind):
    return [event for event in out["ledger"] if event["type"] == kind]


def question(out):
    (pending,) = out["__interrupt__"]
    return pending.value


def answer(agent, decision, config=THREAD, **more):
    return agent.invoke(Command(resume={"decision": decision, **more}), config)


def follow(request):
    """A replanner that never revises."""
    asked = request.messages[-1].text
    if '- "continue"' in asked or "<plan>continue</plan>" in asked:
        return {"decision": "continue"}
    if '- "finish"' in asked or "or reply" in asked or "reply to the user" in asked:
        return {"decision": "finish", "answer": "done"}
    return {"decision": "give_up", "note": "no other way"}


def script(*steps, **overrides):
    """Replies with which every mode makes these calls. They depend on the request alone, so they survive a resume.

    In hierarchical mode each step becomes a subgoal, and so its arguments must hold no reference.
    """

    def work(request):
        if request.messages[-1].type == "tool":
            failed = request.messages[-1].status == "error"
            return tool_call("end_step", outcome="failed" if failed else "done", result=request.messages[-1].text)
        (own,) = (each for each in steps if each["id"] == request.step)
        assert not list(references(own["args"]))
        return tool_call(own["tool"], **own["args"])

    def orchestrate(request):
        subgoals = [{"id": each["id"], "goal": f"Do {each['id']}", "tools": [each.get("tool")]} for each in steps]
        return {"subgoals": [] if "failed. Split" in request.text else subgoals}

    replies = {
        "declare": {"reason": "It is plain.", "ranking": list(MODES)},
        "plan": {"note": "feasible", "steps": list(steps)},
        "replan": follow,
        "orchestrate": orchestrate,
        "work": work,
        "synthesize": "done",
        "propose": {"approaches": ["first", "second"]},
        "rubric": {"criteria": [{"question": "Is it done?", "critical": True}]},
        "judge": {"reason": "fine", "met": [True]},
        "reply": "done",
    }
    return ScriptedModel({**replies, **overrides})


def roles(model):
    return [request.role for request in model.requests]
