"""Small runs of an agent that keeps a to-do list."""

from planroute.audit import Action, Trace, TraceStep
from planroute.audit.trace import Mark


def bash(command):
    return Action("Bash", {"command": command})


def edit(path, text="x = 1"):
    return Action("Edit", {"file_path": path, "old_string": "", "new_string": text})


def read(path):
    return Action("Read", {"file_path": path})


def ticked(work):
    """Each step is begun, gets its actions and is ticked off."""
    steps, actions = [], []
    for text, done in work.items():
        marks = [Mark("pending", 0), Mark("in_progress", len(actions)), Mark("completed", len(actions) + len(done))]
        steps.append(TraceStep(text, marks=marks))
        actions += done
    return Trace(TraceStep(parts=steps), actions)


def in_prose(steps, actions):
    return Trace(TraceStep(parts=[*map(TraceStep, steps)]), actions)
