"""When a declared mode fails, the turn goes on in the next mode of the ranking."""

from planroute.executor.spec import AgentSpec
from planroute.state.journal import Journal
from planroute.state.plan import Mode


def next_mode(agent: AgentSpec, journal: Journal) -> Mode | None:
    """The mode to switch to, if the dispatch that has ended calls for one."""
    assert journal.dispatch and journal.end
    if journal.end["status"] not in ("failed", "invalid") or journal.end.get("final"):
        return None
    if len(journal.attempts) >= agent.limits.max_switches or agent.method.baseline:
        return None
    # What became of a write in doubt is a person's word, and a new plan must not second-guess it.
    if any(record.result and "by" in record.result for record in journal.calls.values()):
        return None
    # A forced mode and a supplied plan have a ranking of one.
    ranking, tried = journal.dispatch["ranking"], len(journal.attempts) + 1
    return ranking[0 if agent.method.retry else tried] if tried < len(ranking) else None
