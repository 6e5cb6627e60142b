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
from planroute.state.errors import SetupError
from planroute.state.values import parsed


def asked(terminal: Terminal, question: Question) -> Any:
    if question.about == "tool":
        return parsed(_line(terminal, "answer"))
    while True:
        # No default: a stray Enter must not send money.
        typed = _line(terminal, " / ".join(question.decisions)).strip().lower()
        match [decision for decision in question.decisions if typed and decision.startswith(typed)]:
            case ["edit"] if question.about == "plan":
                try:
                    return {"decision": "edit", "plan": _edited_plan(question.ask["plan"])}
                except SetupError as error:
                    terminal.tell(str(error), "red")
            case ["edit"]:
                return {"decision": "edit", "args": _edited_args(terminal, question.ask["args"])}
            case ["done"]:
                result = _line(terminal, "what it returned, as JSON (Enter if unknown)")
                return {"decision": "done", **({"result": parsed(result)} if result else {})}
            case [decision]:
                return {"decision": decision}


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
