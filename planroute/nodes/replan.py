"""Show the replanner what has happened. It continues, revises the rest, or finishes."""

from typing import Any

from planroute.executor.spec import AgentSpec
from planroute.models.account import history
from planroute.models.asking import Question
from planroute.nodes.script import script
from planroute.planner import drafts
from planroute.plans.grammar import schemas
from planroute.runtime.turn import Halt, Turn
from planroute.state.errors import Faults
from planroute.state.events import ReviewEvent
from planroute.state.plan import Plan
from planroute.state.scope import Scope
from planroute.state.values import Schema, object_schema


async def replan(agent: AgentSpec, turn: Turn, state: object) -> str:
    scope = turn.journal.scopes[""]
    where = scope.error or "replan"
    if scope.failure:
        turn.check_replans(where)
    # A plan with a failed or an open step cannot be finished, only revised.
    decisions = [
        *([] if scope.failure else ["finish" if scope.ran_whole else "continue"]),
        "revise",
        "ask",
        "give_up",
    ]
    shown: dict[str, Any] = {"history": history(scope.history), "decisions": decisions}
    if scripted := agent.writes_scripts("replan"):
        prompt = agent.script_prompt(turn, "replan", rest=[record.step.text for record in scope.open], **shown)
    else:
        rest = drafts.rest_of(scope)
        prompt = agent.prompt(turn, "replan", agent.tools, rest=rest, goals_only=agent.method.goals_only, **shown)

    def read(said: dict[str, Any]) -> tuple[dict[str, Any], Plan | None]:
        said = {**said, "decision": str(said.get("decision")).strip().lower()}
        if said["decision"] not in decisions:
            raise Faults(
                f'the plan is not at a point for {said["decision"]!r}; "decision" is one of: {", ".join(decisions)}'
            )
        return said, _revision(agent, turn, scope, said) if said["decision"] == "revise" else None

    try:
        question = Question(
            "replan",
            prompt,
            _schema(drafts.steps_schema(agent), decisions),
            exact=lambda: _exact_schema(schemas.goals(agent.tools, agent.max_steps(turn)), decisions),
            script=script(agent, turn, decisions, scope) if scripted else None,
        )
        said, revision = await agent.models.ask(turn, question, read)
    except Faults as error:
        raise Halt("failed", f"{where}; the replanner gave no usable decision: {error}") from None
    note = drafts.note_of(said)
    turn.record(ReviewEvent(type="review", decision=said["decision"], note=note))
    match said["decision"]:
        case "finish":
            return turn.complete(said["answer"] if isinstance(said.get("answer"), str) else None)
        case "ask" | "give_up":
            if said["decision"] == "ask":
                drafts.halt_if_asking({"question": said.get("question") or note}, None)
            raise Halt("failed", f"{where}; the replanner gave up: {note}")
    if revision and not revision.steps and scope.ran_whole:
        return turn.complete()
    if revision and (scope.failure or revision.steps != [record.step for record in scope.open]):
        turn.check_replans(where)
        drafts.adopt(turn, revision, "model")
    return "continue"


def _revision(agent: AgentSpec, turn: Turn, scope: Scope, said: dict[str, Any]) -> Plan:
    draft = {"steps": drafts.steps_of(agent, said, "replan", scope), "note": drafts.note_of(said)}
    revision = drafts.check(agent, turn, draft, scope)
    if not revision.steps and scope.failure:
        raise Faults("the revision has no new step; give the steps that are still to do, or decide otherwise")
    failed = [record for record in scope.ended if record.status == "failed"]
    for step in revision.steps:
        # Once more may get past a passing fault. A third time will not.
        same = [r for r in failed if (r.step.tool, r.step.args, r.step.goal) == (step.tool, step.args, step.goal)]
        if len(same) > 1:
            raise Faults(f"step {step.id} has failed twice in just this form; do it in another way")
    return revision


def _schema(steps: Schema, decisions: list[str]) -> Schema:
    return object_schema(
        "decision",
        optional=("steps", "answer", "question"),
        note=drafts.TEXT,
        decision={"type": "string", "enum": decisions},
        steps=steps,
        answer=drafts.TEXT,
        question=drafts.TEXT,
    )


def _exact_schema(steps: Schema, decisions: list[str]) -> Schema:
    brings: dict[str, Schema] = {
        "finish": {"answer": drafts.TEXT},
        "revise": {"steps": steps},
        "ask": {"question": schemas.SENTENCE},
    }
    options = [object_schema(note=schemas.SENTENCE, decision={"const": d}, **brings.get(d, {})) for d in decisions]
    return {"anyOf": options}
