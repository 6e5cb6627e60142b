"""A model as the judge: which action did each step, how good the plan is, and how closely it was followed."""

from dataclasses import replace
from typing import Any, cast

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import HumanMessage, SystemMessage

from planroute.audit.citations import cited_findings
from planroute.audit.formats.ledger import first_plan
from planroute.audit.rendering import render
from planroute.audit.run import Audit, Judgement
from planroute.audit.summary import JUDGED
from planroute.audit.trace import Trace, TraceStep
from planroute.models.asking import Models
from planroute.models.load import chat_model
from planroute.models.prompt import Prompt
from planroute.runtime.loops import run_blocking
from planroute.runtime.threads import all_of
from planroute.runtime.turn import Halt, Invocation, Turn
from planroute.state.errors import Faults
from planroute.state.events import ResumeEvent
from planroute.state.limits import Limits
from planroute.state.values import excerpt, object_schema

_SCORES = (0, 1, 2, 3)
_SCHEMA = object_schema("verdict", reason={"type": "string"}, score={"type": "integer", "enum": [*_SCORES]})
_ACTIONS_CHARS = 24_000


def judge(run: Audit, model: str | BaseChatModel, *, steps: bool = True, scores: bool = True) -> Audit:
    """Have a model read the run. With no plan, no model is asked.

    Args:
        run: What `audit` returned.
        model: A chat model, or a name such as `openai:NAME`.
        steps: Whether the model matches steps to actions, in place of the rules. It never does for a ledger.
        scores: Whether it gives `judged_plan_quality` and `judged_adherence`.
    """
    return run_blocking(_judged(run, model, steps, scores, sync=True))


async def ajudge(run: Audit, model: str | BaseChatModel, *, steps: bool = True, scores: bool = True) -> Audit:
    """`judge` for async code, with the same arguments."""
    return await _judged(run, model, steps, scores, sync=False)


async def _judged(run: Audit, model: str | BaseChatModel, steps: bool, scores: bool, *, sync: bool) -> Audit:
    if not run.steps:
        return replace(run, judged=dict.fromkeys(JUDGED, Judgement(None, "There is no plan.")) if scores else None)
    models = Models(chat_model(model))
    # A turn outside any graph, so that a judge is asked, and its reply repaired, as every other role's is.
    turn = Turn(Invocation(cast(Any, None), {}, sync=sync, durable=False), {}, Limits(), resumed=True)
    turn.record(ResumeEvent(type="resume"))
    if scores:
        given = await all_of(_ask(models, turn, prompt) for prompt in _prompts(run.trace))
        run = replace(run, judged=dict(zip(JUDGED, given, strict=True)))
    if steps and run.trace.journal is None:
        try:
            run = replace(run, steps=await cited_findings(run.trace, models, turn), rules="judge")
        except (Faults, Halt) as error:
            run = replace(run, judge_error=str(error))
    return run


def _prompts(trace: Trace) -> tuple[str, str]:
    # A revision would tell the judge of quality how the run went.
    first = first_plan(trace.journal) if trace.journal else _unrevised(trace.plan)
    room = max(60, _ACTIONS_CHARS // (2 * len(trace.actions) or 1))
    return (
        render("quality", task=trace.task, plan=first, tools=trace.tools),
        render("adherence", task=trace.task, plan=trace.plan, actions=trace.actions, room=room),
    )


def _unrevised(plan: TraceStep) -> TraceStep:
    return replace(plan, parts=[replace(step, excused=None) for step in plan.parts if not step.revision])


async def _ask(models: Models, turn: Turn, prompt: str) -> Judgement:
    question = Prompt("judge", [SystemMessage(render("judge")), HumanMessage(prompt)], _SCHEMA)
    try:
        return await models.ask(turn, question, _judgement)
    except (Faults, Halt) as error:
        return Judgement(None, f"The judge gave no score: {error}")


def _judgement(said: dict[str, Any]) -> Judgement:
    if (score := str(said.get("score")).removesuffix(".0")) not in map(str, _SCORES):
        raise Faults('"score" must be 0, 1, 2 or 3')
    return Judgement(int(score), excerpt(said.get("reason") or "", 1000))
