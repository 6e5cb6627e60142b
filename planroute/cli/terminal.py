"""All output. Text from tasks, tools and models is shown here, and never obeyed."""

import io
import json
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from rich.console import Console
from rich.text import Text

from planroute.cli.exits import Exit
from planroute.runtime.secrets import error_text, redacted
from planroute.state.errors import SetupError

# Control codes, the marks that reorder a line, and surrogates, which no encoding takes.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_LABEL_WIDTH = 10


def harmless(text: str) -> str:
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """Rich would exit with the status of a run that has ended, and with no word on how to go on."""
        self.quiet = True
        raise SetupError("The output was closed.")


class Terminal:
    def __init__(self, *, as_json: bool) -> None:
        self.as_json = as_json
        self.known: dict[str, Any] = {}
        """What the JSON object holds if the command stops early."""
        self.advice: str | None = None
        """What to tell the user then."""
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(errors="backslashreplace")
        if as_json:
            # For good, and by descriptor: a tool's child process or exit hook may print too.
            self._stdout = os.dup(1)
            os.dup2(2, 1)
            sys.stdout = sys.stderr
        plain: dict[str, Any] = {"markup": False, "emoji": False, "highlight": False, "soft_wrap": True}
        self.out = _Console(**plain)
        self.err = _Console(stderr=True, **plain)

    @property
    def attended(self) -> bool:
        """Whether a person can see a question and answer it."""
        return os.isatty(0) and os.isatty(2)

    def say(self, text: str = "", style: str = "") -> None:
        self.out.print(Text(harmless(text), style))

    def tell(self, text: str = "", style: str = "", end: str = "\n") -> None:
        """Address the person, even if stdout goes to a file."""
        self.err.print(Text(harmless(text), style), end=end)

    def row(self, label: str, text: str, style: str = "") -> None:
        """One labelled line. The text is kept to it, so that it cannot pose as another."""
        line = harmless(" ".join(text.splitlines()))
        self.out.print(Text.assemble((f"{label:<{_LABEL_WIDTH - 1}} ", style), line))

    def emit(self, value: dict[str, Any], *, readable: bool = False) -> None:
        """With --json, write the one object that stdout holds."""
        if self.as_json:
            self.as_json = False
            with os.fdopen(self._stdout, "w", encoding="utf-8") as stdout:
                text = json.dumps(value, indent=2, ensure_ascii=False) if readable else json.dumps(value)
                print(_UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", text), file=stdout)

    def stop(self, error: BaseException) -> Exit:
        """Say in a sentence why the command ends early."""
        if isinstance(error, KeyboardInterrupt):
            self.tell()
            message, status = "Interrupted.", Exit.INTERRUPTED
        else:
            cause = redacted(str(error)) if isinstance(error, SetupError) else error_text(error)
            message, status = " ".join(cause.split()), Exit.ERROR
        self.tell(f"planroute: {message}", "red")
        if self.advice:
            self.tell(self.advice)
        self.emit({"status": None, **self.known, "error": message})
        return status


@contextmanager
def terminal(*, as_json: bool = False) -> Iterator[Terminal]:
    """The frame of every command: no traceback leaves it."""
    opened = Terminal(as_json=as_json)
    try:
        yield opened
    except (Exception, KeyboardInterrupt) as error:
        raise SystemExit(opened.stop(error)) from None
