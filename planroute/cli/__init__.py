"""The command line."""

import gc
import json
import sys
from collections.abc import Sequence


def main(args: Sequence[str] | None = None) -> None:
    """Run one command, and exit with its status."""
    # Imports make half a million lasting objects, and searching them for cycles would be a fifth of start-up.
    gc.set_threshold(1_000_000)
    if _collect_sooner not in gc.callbacks:
        gc.callbacks.append(_collect_sooner)
    from planroute.cli.app import app

    try:
        app(args, prog_name="planroute")
    except SystemExit as stop:
        # The parser exits while it handles its error, before any command can write the object that --json promises.
        message = getattr(stop.__context__, "format_message", None)
        if message and "--json" in (sys.argv[1:] if args is None else args):
            print(json.dumps({"status": None, "error": message()}))
        raise


def _collect_sooner(phase: str, info: object) -> None:
    """Start-up is long over, and garbage must not pile up in a long study."""
    gc.set_threshold(100_000)
