"""Asking the person at the terminal. EOFError means that they have left."""

import json
import os
import shlex
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from planroute.cli.documents import read_plan
from planroute.cli.questions import Question
from planroute.cli.terminal import Terminal
from planroute.models.proposals import call_in_words
from planroute.state.errors import SetupError
from planroute.state.values import parsed


def asked(terminal: Terminal, question: Question) -> Any:
    if question.about == "tool":
        return parsed(_line(terminal, "answer"))
    if question.batch:
        return _for_batch(terminal, question)
    while True:
        match _chosen(terminal, question.decisions):
            case "edit" if question.about == "plan":
                try:
                    return {"decision": "edit", "plan": _edited_plan(question.ask["plan"])}
                except SetupError as error:
                    terminal.tell(str(error), "red")
            case "edit":
                return {"decision": "edit", "args": _edited_args(terminal, question.ask["args"])}
            case "done" if not question.is_repeat:
                result = _line(terminal, "what it returned, as JSON (Enter if unknown)")
                return {"decision": "done", **({"result": parsed(result)} if result else {})}
            case decision:
                return {"decision": decision}


def _for_batch(terminal: Terminal, question: Question) -> dict[str, Any]:
    if (which := _chosen(terminal, ("all", "each", "none"), "approve ")) != "each":
        return question.to_all("approve" if which == "all" else "reject")
    decisions: list[dict[str, Any]] = []
    for number, call in enumerate(question.batch, 1):
        terminal.tell(f"{number}: {call_in_words(call)}")
        decisions.append({"type": _chosen(terminal, question.decisions)})
        if decisions[-1]["type"] == "edit":
            decisions[-1]["edited_action"] = {"name": call["tool"], "args": _edited_args(terminal, call["args"])}
    return {"decisions": decisions}


def _chosen(terminal: Terminal, words: tuple[str, ...], lead: str = "") -> str:
    """There is no default: a stray Enter must not send money."""
    while True:
        typed = _line(terminal, lead + " / ".join(words)).strip().lower()
        if len(meant := [word for word in words if typed and word.startswith(typed)]) == 1:
            return meant[0]


def _line(terminal: Terminal, prompt: str) -> str:
    terminal.tell(f"{prompt}: ", "bold", end="")
    return input()


def _edited_args(terminal: Terminal, args: dict[str, Any]) -> dict[str, Any]:
    terminal.tell("Type a new value, or press Enter to keep one.")
    edited = dict(args)
    for name, old in args.items():
        if typed := _line(terminal, f"  {name}"):
            edited[name] = typed if isinstance(old, str) else parsed(typed)
    return edited


def _edited_plan(plan: dict[str, Any]) -> str | dict[str, Any]:
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    with TemporaryDirectory() as folder:
        path = Path(folder, "plan.py" if "program" in plan else "plan.json")
        text = plan["program"] if "program" in plan else json.dumps(plan, indent=2, ensure_ascii=False)
        path.write_text(f"{text}\n", encoding="utf-8")
        try:
            # On stderr, which is the terminal even where stdout is not.
            subprocess.run([*shlex.split(editor), path], check=True, stdout=2)
        except (OSError, subprocess.CalledProcessError):
            raise SetupError(f"The editor {editor} failed. EDITOR names the one to use.") from None
        return read_plan(path)
