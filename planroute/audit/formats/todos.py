"""The plan in an agent's calls of a to-do tool, with its revisions and the agent's own ticks."""

import re
from dataclasses import dataclass
from typing import Any

from planroute.audit.formats.revisions import carried_over, merged
from planroute.audit.formats.sizes import check_size
from planroute.audit.trace import Action, Mark, MarkStatus, TraceStep
from planroute.state.values import decoded

_WRITERS = {"writetodos", "todowrite", "updateplan", "updatetodolist", "managetodolist"}
_READERS = {"readtodos", "todoread"}
_TASK_TOOLS = {"TaskCreate", "TaskUpdate", "TaskList", "TaskGet"}
_TEXT_KEYS = ("content", "step", "title", "description", "task", "text")
_STATUSES: dict[str, MarkStatus] = {
    "inprogress": "in_progress",
    "completed": "completed",
    "done": "completed",
    "cancelled": "dropped",
    "deleted": "dropped",
}
_TASK_NUMBER = re.compile(r"#(\w+)")


@dataclass
class _Todo:
    text: str
    status: MarkStatus


def is_todo_tool(call: Action) -> bool:
    name = _letters(call.tool.rpartition("__")[2])
    # A shop's `update_plan` changes a subscription, and is an action.
    is_writer = name in _WRITERS and ("todo" in name or _items(call) is not None)
    return is_writer or name in _READERS or call.tool in _TASK_TOOLS


def plan_in_todos(calls: list[tuple[int, Action]], total: int) -> list[TraceStep]:
    """The steps of all versions of the list.

    Args:
        calls: The calls of to-do tools, each with the number of actions before it.
        total: The number of actions. A change that none follows can tick steps off, but is too late to revise.
    """
    accepted = [(at, call) for at, call in calls if not call.failed]
    steps = _from_tasks(accepted, total) or _from_lists(accepted, total)
    for step in steps:
        status = step.marks[-1].status
        step.excused = "dropped" if status == "dropped" else None
        step.notes.append(f"the agent marked it {status.replace('_', ' ')}")
    return steps


def _from_lists(calls: list[tuple[int, Action]], total: int) -> list[TraceStep]:
    """For tools that are given the whole list each time."""
    earlier: list[TraceStep] = []
    steps: list[TraceStep] = []
    listed: list[TraceStep] = []
    revision = since = 0
    for at, call in calls:
        if not (todos := _todos(call)):
            continue
        check_size(len(todos), 0)
        known = _known(steps, listed, todos)
        if at == total and steps:
            for place, step in known.items():
                if todos[place].status != "dropped":
                    _mark(step, todos[place].status, at)
            continue
        # What is called done when it first appears was never declared.
        new = [place for place, todo in enumerate(todos) if place not in known and not (at and _is_done(todo))]
        revision += bool(new and (steps or earlier))
        for step in set(listed) - set(known.values()):
            _mark(step, "dropped", at)
        if not known:
            earlier, steps, since = earlier + steps, [], at
        known |= {place: TraceStep(revision=revision, since=since) for place in new}
        for place, step in known.items():
            # A step that is reworded as it is ticked off keeps the words in which it was declared.
            step.text = step.text if step.text and _is_done(todos[place]) else todos[place].text
            _mark(step, todos[place].status, at)
        listed = [known[place] for place in sorted(known)]
        steps = merged(steps, listed)
        check_size(len(earlier) + len(steps), 0)
    return earlier + steps


def _known(steps: list[TraceStep], listed: list[TraceStep], todos: list[_Todo]) -> dict[int, TraceStep]:
    """The steps that a new version of the list repeats, by their places in it."""
    known = carried_over([*dict.fromkeys([*listed, *steps])], [todo.text for todo in todos])
    if len(todos) == len(listed):
        # Some agents tick a step off by putting what they did in its place.
        free = {place: step for place, step in enumerate(listed) if step not in known.values()}
        known = {place: step for place, step in free.items() if _is_done(todos[place])} | known
    # "Run the tests" on the list for the next request is new work.
    reopened = {place for place, step in known.items() if step.ticked_at is not None and not _is_done(todos[place])}
    same_list = len(known) == len(todos) and all(step.text == todos[place].text for place, step in known.items())
    return known if same_list else {place: step for place, step in known.items() if place not in reopened}


def _from_tasks(calls: list[tuple[int, Action]], total: int) -> list[TraceStep]:
    """For Claude Code's tools, which create and update one task at a time."""
    steps: list[TraceStep] = []
    by_id: dict[str, TraceStep] = {}
    for at, call in calls:
        subject, description = (str(call.args.get(key) or "") for key in ("subject", "description"))
        if call.tool == "TaskCreate" and subject:
            step = TraceStep(subject, since=at, detail=description, marks=[Mark("pending", at)])
            if steps:
                last = steps[-1]
                step.revision = last.revision + (at > last.marks[0].at)
                if any(each.marks[-1].status in ("pending", "in_progress") for each in steps):
                    step.since = last.since
            if at < total or not step.revision:
                steps.append(step)
                check_size(len(steps), 0)
                number = _TASK_NUMBER.search(str(call.result))
                by_id[number[1] if number else str(len(steps))] = step
        elif call.tool == "TaskUpdate" and (known := by_id.get(str(call.args.get("taskId")))):
            status = _status(call.args["status"]) if "status" in call.args else known.marks[-1].status
            if at < total and status != "completed":
                known.text, known.detail = subject or known.text, description or known.detail
            if at < total or status != "dropped":
                _mark(known, status, at)
    return steps


def _mark(step: TraceStep, status: MarkStatus, at: int) -> None:
    last = step.marks[-1].status if step.marks else None
    # Clearing a finished step from the list does not take it out of the plan.
    if status != last and (status, last) != ("dropped", "completed"):
        step.marks.append(Mark(status, at))


def _items(call: Action) -> list[Any] | None:
    given = (decoded(call.args.get(key)) for key in ("todos", "plan", "todoList", "steps", "items", "input"))
    return next((each for each in given if isinstance(each, list)), None)


def _todos(call: Action) -> list[_Todo]:
    todos = []
    for item in _items(call) or ():
        fields = item if isinstance(item, dict) else {"content": item}
        if text := next((fields[key] for key in _TEXT_KEYS if isinstance(fields.get(key), str)), None):
            todos.append(_Todo(text, _status(fields.get("status"))))
    return todos


def _is_done(todo: _Todo) -> bool:
    return todo.status == "completed"


def _status(given: Any) -> MarkStatus:
    return _STATUSES.get(_letters(str(given)), "pending")


def _letters(name: str) -> str:
    return name.lower().replace("_", "").replace("-", "").replace(" ", "")
