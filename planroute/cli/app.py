"""The commands and their options. Each imports its work when it runs, so that --help is quick."""

from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

if TYPE_CHECKING:
    from planroute.cli.terminal import Terminal

app = Typer(no_args_is_help=True, add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)

Model = Annotated[
    str | None,
    Option(metavar="NAME", help="local (the default), local:HUB_NAME_OR_FOLDER, openai:NAME or PROVIDER:NAME."),
]
BaseUrl = Annotated[str | None, Option(metavar="URL", help="The model's server, such as http://localhost:11434/v1.")]
Mode = Annotated[
    str | None,
    Option(metavar="NAME", help="predefined, sequential, hierarchical or search. By default the model declares it."),
]
Json = Annotated[bool, Option("--json", help="Print one JSON object on stdout, and all else on stderr.")]


@app.callback()
def _about() -> None:
    """An agent that does what its plan says.

    Exit status: 0 completed, 1 not completed, 2 usage or set-up error, 3 paused, 130 interrupted.
    """


@app.command()
def demo(
    task: Annotated[str, Argument(metavar="TASK", help="What to do in the shop.")] = (
        "Refund Ann's last order and tell her."
    ),
    model: Model = None,
    base_url: BaseUrl = None,
    mode: Mode = None,
    json: Json = False,
) -> None:
    """Run a task on a throwaway shop. It asks and stores nothing."""
    with _terminal(json) as terminal:
        from planroute.cli.demo import demo

        raise SystemExit(demo(terminal, task, model or "local", base_url, mode))


def _terminal(as_json: bool = False) -> "AbstractContextManager[Terminal]":
    from planroute.cli.terminal import terminal

    return terminal(as_json=as_json)
