"""The command line."""

from collections.abc import Sequence


def main(args: Sequence[str] | None = None) -> None:
    """Run one command, and exit with its status."""
    from planroute.cli.app import app

    app(args, prog_name="planroute")
