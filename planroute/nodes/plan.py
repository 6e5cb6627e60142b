"""Get the first plan of a scope: the caller's, or a model's after as many repairs as it takes and is allowed."""

from contextlib import suppress
from typing import Any

from planroute.executor.spec import AgentSpec
from planroute.models.asking import Question
from planroute.nodes.script import script
from planroute.planner import drafts
from planroute.plans.doubts import doubts
from planroute.plans.grammar import schemas
from planroute.plans.references import references
from planroute.runtime.turn import Halt, Turn
from planroute.state.errors import Faults
from planroute.state.events import FaultsEvent
from planroute.state.plan import Plan, Step
from planroute.state.values import excerpt, object_schema
from planroute.tools.builtin import is_builtin


async def plan(agent: AgentSpec, turn: Turn, state: object) -> str:
    if turn.journal.main:
        return "planned"
    if (supplied := turn.journal.turn["supplied"]) is None:
        drafts.adopt(turn, await written_plan(agent, turn), "model")
        return "planned"
    try:
        drafts.adopt(turn, drafts.check(agent, turn, supplied), "caller")
    except Faults as error:
        turn.record(FaultsEvent(type="faults", role="caller", faults=error.faults))
        raise Halt("invalid", f"the plan did not pass its check: {excerpt(str(error), 4000)}") from None
    return "planned"


def flat_plan(agent: AgentSpec) -> Plan:
    """What a baseline runs: one loop with the user's tools. The built-in ones only make up for what plans lack."""
    tools = [name for name, tool in agent.tools.items() if not is_builtin(tool)]
    return Plan(steps=[Step(id="task", goal="Carry out the task", tools=tools)])


async def written_plan(agent: AgentSpec, turn: Turn, approach: str | None = None, candidate: int | None = None) -> Plan:
    if scripted := agent.writes_scripts("plan"):
        prompt = agent.script_prompt(turn, "plan", approach=approach)
    else:
        template = "plan_goals" if agent.method.goals_only else "plan"
        prompt = agent.prompt(turn, template, agent.tools, approach=approach, most=agent.max_steps(turn))
    fields = {"note": drafts.TEXT, "steps": drafts.steps_schema(agent), "answer": drafts.TEXT, "question": drafts.TEXT}
    question = Question(
        "plan",
        prompt,
        object_schema("plan", optional=("steps", "answer", "question"), **fields),
        exact=lambda: schemas.or_question(steps=schemas.goals(agent.tools, agent.max_steps(turn))),
        script=script(agent, turn, ["ask", "pass"]) if scripted else None,
        candidate=candidate,
    )
    warned = not agent.limits.max_repairs

    def read(said: dict[str, Any]) -> Plan:
        nonlocal warned
        steps, answer = drafts.steps_of(agent, said, "plan"), said.get("answer") or None
        drafts.halt_if_asking(said, steps)
        draft = {"steps": steps, "note": drafts.note_of(said)}
        checked = None
        # A reply that was written before the results, and uses none of them, can only be made up.
        if isinstance(answer, str) and (not steps or next(references(answer), None)):
            # If it is faulty, a model writes the reply from the results, which costs no more than a repair.
            with suppress(Faults):
                checked = drafts.check(agent, turn, {**draft, "answer": answer})
        checked = checked or drafts.check(agent, turn, draft)
        if not warned and (found := doubts(checked, agent.tools)):
            warned = True
            raise Faults(*found)
        return checked

    try:
        return await agent.models.ask(turn, question, read)
    except Faults as error:
        raise Halt("invalid", f"no plan passed the check: {excerpt(str(error), 4000)}") from None
