"""Show the replanner what has happened. It continues, revises the rest, or replies."""

from planroute.executor.spec import AgentSpec
from planroute.planner import drafts
from planroute.planner.agreement import further_plan, has_more
from planroute.planner.review import end_as_written, end_with, needs_check, review
from planroute.runtime.turn import Turn
from planroute.state.plan import Program
from planroute.state.scope import Scope

_MOST_CHANGING_PROGRAMS = 2


async def replan(agent: AgentSpec, turn: Turn, state: object) -> str:
    scope = turn.journal.scopes[""]
    where = scope.error or "replan"
    if scope.failure:
        turn.check_replans(where)
    elif agent.models.needs_grammar("replan") and _has_done_enough(turn, scope):
        return turn.complete()
    # If the changes have to be read first, the planner sees its further plan in the transcript, and writes it again.
    further = further_plan(agent, turn, scope) if has_more(turn, scope) and not needs_check(scope.stop) else None
    draft = further or await review(agent, turn, scope, "replan", may_revise=True)
    if draft.decision == "continue":
        return "continue" if scope.open else end_as_written(turn, scope)
    if draft.plan is None:
        return end_with(turn, draft, scope)
    if not draft.plan.steps and scope.ran_whole:
        return turn.complete()
    if scope.failure or scope.stop or draft.plan.steps != [record.step for record in scope.open]:
        turn.check_replans(where)
        drafts.adopt(turn, draft.plan, "model", doubtful=draft.doubtful)
    return "continue"


def _has_done_enough(turn: Turn, scope: Scope) -> bool:
    """A small model rarely sees that it has finished, and goes on to make up further changes."""
    is_over = isinstance(scope.plan, Program) and scope.ran_whole and not needs_check(scope.stop)
    return is_over and len({record.call["plan"] for record in turn.journal.changes}) >= _MOST_CHANGING_PROGRAMS
