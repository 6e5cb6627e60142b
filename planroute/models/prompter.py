"""The messages of each request. Planning and replying share the transcript; other roles have their own prompts."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property, lru_cache
from itertools import cycle
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage

from planroute.models import transcript
from planroute.models.artifacts import Artifacts
from planroute.models.asking import Models
from planroute.models.catalog import Catalog
from planroute.models.clock import stated_time
from planroute.models.history import history
from planroute.models.masking import masks_of
from planroute.models.prompt import Role
from planroute.models.prompting import render
from planroute.models.records import TurnRecord
from planroute.models.rendered import Rendered
from planroute.models.results import Line, as_data, block, call_line, fitted, without_tags
from planroute.models.thread import Entry, Thread, as_messages, joined, size_of, task_index
from planroute.runtime.secrets import each_text
from planroute.runtime.threads import in_thread
from planroute.runtime.turn import Turn
from planroute.state.events import MessageEvent
from planroute.state.modes import Mode
from planroute.state.plan import zone
from planroute.state.values import excerpt
from planroute.tools.builtin import is_builtin
from planroute.tools.tool import Toolbox

_CHARS_A_TOKEN = 4
# Data takes more tokens than prose, and the reply needs room too.
_SHARE_OF_CONTEXT = 0.6


@dataclass
class Prompter:
    models: Models
    tools: Toolbox
    max_tokens: int
    examples: Sequence[tuple[str, Mode]] = ()
    confirms: bool = False
    """Whether the gate asks the user about changes, whatever the plan says."""

    @cached_property
    def catalog(self) -> Catalog:
        return Catalog(self.tools)

    def offered(self, turn: Turn) -> Toolbox:
        """The tools that middleware has not hidden from the turn's prompts."""
        names = self._offered_names(turn)
        return self.tools if names is None else {name: tool for name, tool in self.tools.items() if name in names}

    def offered_catalog(self, turn: Turn) -> Catalog:
        names = self._offered_names(turn)
        return self.catalog if names is None or len(names) == len(self.tools) else self._catalog_of(names)

    def _offered_names(self, turn: Turn) -> frozenset[str] | None:
        return self.models.wrapping.hooks.run_of(turn).offered if self.models.wrapping else None

    @cached_property
    def _catalog_of(self) -> Callable[[frozenset[str]], Catalog]:
        return lru_cache(32)(lambda names: Catalog({name: t for name, t in self.tools.items() if name in names}))

    @cached_property
    def room(self) -> int:
        """The characters of a prompt. Roles share the transcript, so the smallest model sets them."""
        profiles = (
            getattr(model, "profile", None) or {} for model in (self.models.default, *self.models.by_role.values())
        )
        limits = (_SHARE_OF_CONTEXT * each["max_input_tokens"] for each in profiles if each.get("max_input_tokens"))
        return int(_CHARS_A_TOKEN * min(self.max_tokens, *limits, self.max_tokens))

    def thread(self, turn: Turn) -> Thread:
        journal, memo, messages = turn.journal, turn.invocation.memo, turn.invocation.messages
        # A hook may change the messages in the middle of a turn.
        edition = self.models.wrapping.hooks.run_of(turn).state.edition if self.models.wrapping else 0
        if (key := (Thread, id(journal.summary), edition)) not in memo:
            has_task = journal.turn["supplied"] is None or bool(messages and isinstance(messages[-1], HumanMessage))
            memo[key] = Thread(messages, task_index(messages) if has_task else None, self.room, journal.summary)
        known: Thread = memo[key]
        return known

    def artifacts(self, turn: Turn) -> Artifacts:
        if Artifacts not in (memo := turn.invocation.memo):
            memo[Artifacts] = Artifacts(turn, self.tools, self.thread(turn).variables)
        known: Artifacts = memo[Artifacts]
        return known

    def screen(self, turn: Turn, event: Any) -> None:
        if event["type"] != "turn":
            self.artifacts(turn).screen(turn, event)

    def stated_time(self, messages: Sequence[BaseMessage], timezone: str) -> datetime | None:
        texts = (m.text for m in (self.models.system, *reversed(messages)) if isinstance(m, SystemMessage))
        return stated_time("\n".join(texts), timezone)

    async def open_turn(self, turn: Turn) -> None:
        """Record what stands before the task. It differs from turn to turn, so the system message cannot hold it."""
        journal, start = turn.journal, turn.journal.turn
        likely = [] if self.catalog.is_whole else await in_thread(self.catalog.likely, start["task"])
        earlier = "".join(message.text for message in self.thread(turn).earlier())
        today = datetime.fromisoformat(start["now"]).astimezone(zone(start["timezone"]))
        is_stated = self.stated_time(turn.invocation.messages, start["timezone"])
        date = f"{today:%A %Y-%m-%d} ({start['timezone']})"
        is_told = earlier.rpartition("another date, today is ")[2].startswith(date)
        text = render(
            "context",
            today=not is_stated and not is_told and date,
            inputs=self._inputs(turn),
            proposal="answers" in start and not start.keys() & {"confirm", "dry_run"},
            unfinished=block(self._unfinished(turn)),
            details=self.catalog.details(name for name in likely if self.catalog.details([name])[:60] not in earlier),
        )
        if text and not journal.messages:
            turn.record(MessageEvent(type="message", kind="context", text=f"<context>{text}</context>"))

    def transcript(self, turn: Turn, role: Role, instruction: str = "", *, record: bool = True) -> list[BaseMessage]:
        """The thread, this turn so far, and the instruction. With `record` it stays for every later request."""
        turn.pause_if_uncommitted()
        # It may quote the reply that a plan has written.
        instruction = self.artifacts(turn).hide(instruction)
        entries: list[Entry] = []

        def messages() -> list[BaseMessage]:
            system = self._system(turn, small=self.models.needs_grammar(role))
            head = [*system, *self.thread(turn).earlier(), *self._task(turn)]
            entries[:] = entries or transcript.entries(turn, self.room - size_of(head), instruction)
            return joined([*head, *as_messages(entries)])

        rendered = Rendered(messages)
        if record and instruction:
            turn.record(MessageEvent(type="message", kind="instruction", text=instruction))
        return rendered

    def known_text(self, turn: Turn) -> str:
        """All that a planner's values may come from: the caller's prompt, the conversation and the results."""
        thread = self.thread(turn)
        results = [text for role, text in transcript.entries(turn, self.room) if role == "user"]
        messages = (self.models.system, *thread.earlier(plans=False))
        return "\n".join([*(m.text for m in messages if m), *thread.instructions, turn.journal.turn["task"], *results])

    def turn_record(self, turn: Turn, reply: str) -> TurnRecord:
        """What later turns keep of this one."""
        journal, thread, masks = turn.journal, self.thread(turn), masks_of(turn)
        entries: list[Entry] = transcript.entries(turn, self.room - size_of(thread.earlier()))
        record = TurnRecord(
            task=None if thread.task is None else thread.messages[thread.task].id,
            context=self._context(turn),
            entries=list(map(list, entries)),
            holds_reply=bool(entries) and entries[-1][0] == "planner" and reply in entries[-1][1],
            variables=journal.variables,
            changes=[masks.for_prompt(excerpt(call_line(change).text(), 300)) for change in journal.changes],
        )
        if journal.summary:
            record["summary"] = journal.summary
        if secrets := masks.held_by(journal.variables):
            record["secrets"] = secrets
        if (shown := self.artifacts(turn).hide(reply)) != reply:
            record["reply"] = shown
        return record

    def prompt(
        self, turn: Turn, template: str, tools: Iterable[str] = (), *, attempts: bool = True, **values: Any
    ) -> list[BaseMessage]:
        """For a role that writes no programs. What roles share comes first, where a server's prefix cache finds it."""
        journal, thread, listed = turn.journal, self.thread(turn), list(tools)
        if "goal" in values:
            values["goal"] = each_text(values["goal"], self.artifacts(turn).hide)
        text = render(
            template,
            task=without_tags(journal.turn["task"]) or "Carry out the plan.",
            inputs=self._inputs(turn),
            unfinished=self._unfinished(turn),
            attempts=[(each.error, self.shown(turn, history(each.steps))) for each in journal.attempts if attempts],
            **each_text(values, masks_of(turn).for_prompt),
        )
        blocks = "" if thread.task is None else thread.messages[thread.task].content
        attachments = (
            [b for b in blocks if isinstance(b, dict) and b.get("type") != "text"] if isinstance(blocks, list) else []
        )
        content: Any = [*attachments, {"type": "text", "text": text}] if attachments else text

        def messages() -> list[BaseMessage]:
            now, offered = self.thread(turn), self.offered(turn)
            signatures = [offered[name].signature for name in listed if name in offered]
            system = render("system", instructions=now.instructions, tools=signatures)
            return joined([SystemMessage(system), *now.earlier(plans=False), HumanMessage(content)])

        return Rendered(messages)

    def shown(self, turn: Turn, lines: Sequence[Line]) -> list[str]:
        return list(map(masks_of(turn).for_prompt, fitted(turn, lines, self.room // 3)[0]))

    def _system(self, turn: Turn, *, small: bool) -> list[BaseMessage]:
        thread = self.thread(turn)
        if not small:
            catalog = self.offered_catalog(turn)
            values = {
                "tools": catalog.text,
                "is_whole": catalog.is_whole,
                "examples": self.examples,
                "confirms": self.confirms,
            }
            return [SystemMessage(render("planner", instructions=thread.instructions, **values))]
        # With the examples as turns of the chat, and the real tools after them: so a small model heeds both.
        lesson = zip(cycle((HumanMessage, AIMessage)), render("lesson").split("\n---\n"))
        signatures = [tool.signature for tool in self.offered(turn).values() if not is_builtin(tool)]
        return [
            SystemMessage("\n\n".join([*thread.instructions, render("small_system")])),
            *(kind(text) for kind, text in lesson),
            HumanMessage(render("small_tools", signatures=signatures)),
        ]

    def _context(self, turn: Turn) -> str:
        return next((message["text"] for message in turn.journal.messages[:1] if message["kind"] == "context"), "")

    def _task(self, turn: Turn) -> list[BaseMessage]:
        thread, context = self.thread(turn), self._context(turn)
        task = [] if thread.task is None else thread.shown(thread.task)
        return [*([HumanMessage(context)] if context else []), *task]

    def _inputs(self, turn: Turn) -> str:
        inputs = turn.journal.turn["inputs"]
        shown = fitted(turn, [Line("", as_data(inputs), "inputs")], self.room // 8)[0][0] if inputs else ""
        return masks_of(turn).for_prompt(shown)

    def _unfinished(self, turn: Turn) -> list[str]:
        return self.shown(turn, list(map(call_line, turn.journal.inherited_changes)))
