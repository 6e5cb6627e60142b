"""The options from which a run's agent is built. They are stored, so that another process can build it again."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from langchain_core.language_models import BaseChatModel
from langgraph.types import Checkpointer

from planroute.cli.model import chosen_model
from planroute.cli.options import limits_of
from planroute.cli.sources import opened_tools
from planroute.graphs.compiled import PlanAgent
from planroute.graphs.create import create_plan_agent
from planroute.runtime.secrets import redacted
from planroute.state.errors import SetupError
from planroute.study.router import FittedRouter
from planroute.tools.effects import ToolLike
from planroute.tools.environment import Environment

_WITHHELD = "[withheld]"


@dataclass(frozen=True, kw_only=True)
class Recipe:
    folder: str = field(default_factory=os.getcwd)
    """The working directory, for the paths below and for those that tools use."""
    tools: list[str] = field(default_factory=list)
    mcp: str | None = None
    """The file's path and not its content, which may hold keys."""
    model: str | None = None
    base_url: str | None = None
    router: dict[str, Any] | None = None
    """The file's content and not its path: a later fit may write over it."""
    timezone: str | None = None
    limits: dict[str, Any] = field(default_factory=dict)
    approve: list[str] = field(default_factory=list)
    confirm: list[str] = field(default_factory=list)
    system: str | None = None
    yes: bool = False

    def over(self, earlier: "Recipe") -> "Recipe":
        """These options, and the earlier ones where these say nothing. `yes` holds for one turn."""
        sources = self if self.tools or self.mcp else earlier
        model = self.model or earlier.model
        same_provider = str(model).partition(":")[0] == str(earlier.model).partition(":")[0]
        return replace(
            sources,
            model=model,
            base_url=self.base_url or (earlier.base_url if same_provider else None),
            router=self.router or earlier.router,
            timezone=self.timezone or earlier.timezone,
            limits=earlier.limits | self.limits,
            approve=self.approve or earlier.approve,
            confirm=self.confirm or earlier.confirm,
            system=self.system or earlier.system,
            yes=self.yes,
        )

    def storable(self) -> "Recipe":
        has_secret = self.base_url and redacted(self.base_url) != self.base_url
        return replace(self, base_url=_WITHHELD) if has_secret else self

    def opened_tools(self) -> AbstractContextManager[tuple[list[ToolLike], Environment | None]]:
        if not Path(self.folder).is_dir():
            raise SetupError(f"This run works in {self.folder}, and there is no such folder.")
        os.chdir(self.folder)
        return opened_tools(self.tools, self.mcp)

    @contextmanager
    def agent(self, checkpointer: Checkpointer) -> Iterator[tuple[PlanAgent, BaseChatModel]]:
        if self.base_url == _WITHHELD:
            raise SetupError("This run's base URL holds a secret, so it was not stored. Give --base-url again.")
        limits, approve = limits_of(self.limits), [*self.approve, *([] if self.yes else ["writes"])]
        with self.opened_tools() as (tools, environment):
            # After the tools: their file may load the key from a .env.
            model = chosen_model(self.model or "local", self.base_url)
            graph = create_plan_agent(
                model,
                tools,
                environment=environment,
                checkpointer=checkpointer,
                limits=limits,
                approve=approve,
                confirm=self.confirm or None,
                system_prompt=self.system,
                router=FittedRouter(**self.router) if self.router else None,
            )
            yield graph, model
