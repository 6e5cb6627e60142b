"""A value goes from one tool to the next, by a plan file or by a program."""

from typing import Any

from planroute import ScriptedModel, create_plan_agent, read_only
from tests.world import THREAD, answer, step

FORMS = ("plan file", "program")


def run(plan, *tools, **options):
    plan = {"steps": plan, "answer": "done"} if isinstance(plan, list) else plan
    return create_plan_agent(ScriptedModel({}), tools, **options).invoke({"plan": plan}, THREAD)


def call(tool, form, **args):
    """Call one tool with literal arguments."""
    name = getattr(tool, "name", None) or tool.__name__
    spelt = ", ".join(f"{key}={value!r}" for key, value in args.items())
    return run([step("a", name, **args)] if form == "plan file" else f"a = {name}({spelt})", tool)


def relay(value, form, takes=Any, field=None, saver=None, config=THREAD):
    """The output, and what the second tool got. With a saver, another agent goes on from the checkpoint."""
    got = []

    @read_only
    def give():
        return value

    def take(value: takes) -> None:
        got.append(value)

    if form == "program":
        plan = f"a = give()\ntake(a[{field!r}])" if field else "a = give()\ntake(a)"
    else:
        reference = f"${{a.{field}}}" if field else "${a}"
        plan = {"steps": [step("a", "give"), step("b", "take", value=reference)], "answer": "done"}

    def agent():
        return create_plan_agent(ScriptedModel({}), [give, take], checkpointer=saver, approve=saver and "writes")

    out = agent().invoke({"plan": plan}, config)
    return answer(agent(), "approve", config) if "__interrupt__" in out else out, got
