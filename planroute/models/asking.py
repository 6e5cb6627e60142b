"""Asking a model: one path for every role, with the budget, middleware, the ledger and repairs."""

import asyncio
import time
import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal, TypeVar, get_args

from langchain_core.exceptions import ContextOverflowError
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage

from planroute.models import endings, servers
from planroute.models.images import with_images
from planroute.runtime.internals import runtime_of
from planroute.runtime.middleware import Handler, wrapped
from planroute.runtime.threads import in_thread
from planroute.runtime.turn import Halt, Turn
from planroute.state.errors import Faults, SetupError
from planroute.state.events import FaultsEvent, MessageEvent, ModelEvent, OutageEvent
from planroute.state.values import Schema, as_text

T = TypeVar("T")

Role = Literal[
    "declare",
    "plan",
    "replan",
    "orchestrate",
    "work",
    "synthesize",
    "propose",
    "rubric",
    "judge",
    "reply",
    "summarize",
    "repeat",
]
ROLES: tuple[Role, ...] = get_args(Role)

_MOST_FAULTS_SHOWN = 20


@dataclass(frozen=True)
class Question:
    role: Role
    messages: list[BaseMessage]
    """The system message first."""
    schema: Schema | None = None
    exact: Callable[[], Schema] | None = None
    """A larger schema that rules out more mistakes, for a model that decodes under it at no cost."""
    tools: Sequence[Any] = ()
    exact_tools: Callable[[], list[Schema]] | None = None
    """Likewise: the calls that such a model may make, each as a name and parameters."""
    lark: Callable[[], str] | None = None
    """Likewise: the grammar of a reply that is not JSON."""
    step: str | None = None
    candidate: int | None = None
    stream: bool = False
    """Whether its tokens go to the `messages` stream."""
    in_transcript: bool = False
    """Whether its replies and their repairs become part of the transcript, whose prefix is worth caching."""

    @property
    def label(self) -> str:
        rival = f"(candidate {self.candidate})" if self.candidate else None
        return " ".join(filter(None, (self.role, self.step, rival)))


@dataclass
class Models:
    default: BaseChatModel
    by_role: Mapping[str, BaseChatModel] = field(default_factory=dict)
    system: SystemMessage | None = None
    """The user's own. Middleware sees and may replace this one, and never the part that a role needs."""
    middleware: Sequence[Any] = ()
    seed: int | None = None
    _refused: dict[tuple[int, str], Any] = field(default_factory=dict)
    """The methods that a model's server has refused. Holding the model keeps its id its own."""

    def of(self, role: Role) -> BaseChatModel:
        return self.by_role.get(role, self.default)

    def needs_grammar(self, role: Role) -> bool:
        return takes_grammar(self.of(role))

    async def ask(self, turn: Turn, question: Question, read: Callable[[dict[str, Any]], T]) -> T:
        """Get JSON that `read` accepts. Its Faults go back to the model, and are raised if they remain."""
        return await self.ask_until_usable(turn, question, lambda reply: read(servers.json_of(reply)), "JSON object")

    async def ask_until_usable(self, turn: Turn, question: Question, read: Callable[[AIMessage], T], form: str) -> T:
        """`form` is what the model is told to write again."""
        seen = set()
        for repairs_left in reversed(range(turn.limits.max_repairs + 1)):
            reply = await self.say(turn, question)
            text = as_text(reply.tool_calls[0]["args"]) if reply.tool_calls else servers.text_of(reply) or "…"
            try:
                if fault := endings.fault_of(reply):
                    # Asked again, a model would refuse again, or leave things out to fit.
                    repairs_left = repairs_left if fault == endings.GARBLED else 0
                    raise Faults(fault)
                _note(turn, question, "planner", text)
                return read(reply)
            except ValueError as error:
                if isinstance(error, SetupError):
                    raise
                faults = error.faults if isinstance(error, Faults) else [str(error)]
            turn.record(FaultsEvent(type="faults", role=question.role, faults=faults))
            if not repairs_left or text in seen:
                break
            seen.add(text)
            listed = "\n".join(f"- {fault}" for fault in faults[:_MOST_FAULTS_SHOWN])
            repair = f"That cannot be used:\n{listed}\nWrite the whole {form} again, corrected."
            _note(turn, question, "instruction", repair)
            question = replace(question, messages=[*question.messages, AIMessage(text), HumanMessage(repair)])
        raise Faults(*faults)

    async def say(self, turn: Turn, question: Question) -> AIMessage:
        """One reply, which is empty unless it is whole. Raises Halt if the budget is spent or the model is down."""
        turn.pause_if_uncommitted()
        model = self.of(question.role)
        try:
            if not self.middleware:
                return await self._send(
                    turn, question, model, _joined(self.system, question.messages), question.tools, {}
                )
            return await self._through_middleware(turn, question, model)
        except Halt:
            raise
        except Exception as error:
            cause = f"{question.label}: the model failed: {servers.failure(error, model)}"
            if not isinstance(error, ContextOverflowError):
                turn.record(OutageEvent(type="outage", error=cause))
            raise Halt("failed", cause, final=True) from None

    async def _through_middleware(self, turn: Turn, question: Question, model: BaseChatModel) -> AIMessage:
        from langchain.agents.middleware import ModelRequest, ModelResponse

        async def handle(request: ModelRequest[Any]) -> ModelResponse[Any]:
            messages = _joined(request.system_message, [question.messages[0], *request.messages])
            reply = await self._send(turn, question, request.model, messages, request.tools, request.model_settings)
            return ModelResponse([reply])

        request = ModelRequest(
            model=model,
            system_message=self.system,
            messages=question.messages[1:],  # type: ignore[arg-type]
            tools=list(question.tools),
            state={"messages": list(turn.invocation.messages)},
            runtime=runtime_of(turn.config),
        )
        handler: Handler = handle
        for item in reversed(self.middleware):
            handler = partial(_through_one, item, handler, sync=turn.invocation.sync)
        response = await handler(request)
        if getattr(response, "command", None):
            raise SetupError("A middleware returned a Command, and planroute has no state for it to update.")
        return endings.whole_or_empty(_reply_of(response))

    async def _send(
        self,
        turn: Turn,
        question: Question,
        model: BaseChatModel,
        messages: list[BaseMessage],
        tools: Sequence[Any],
        settings: dict[str, Any],
    ) -> AIMessage:
        """Try each way of asking until the server takes one, and remember those that it refused."""
        schema = question.schema
        if takes_grammar(model):
            turn.check_budget("model", question.label)
            # The first load may download gigabytes, which no time limit should count.
            await in_thread(getattr(model, "load", lambda: None))
            schema = question.exact() if question.exact else schema
            settings = {**settings, "callable": question.exact_tools()} if question.exact_tools else settings
            settings = {**settings, "lark": question.lark()} if question.lark else settings
        messages = with_images(messages, turn.journal, model)
        if question.in_transcript:
            messages = servers.with_cache_marks(model, messages, settings)
        seeded = self._seeded(model, len(turn.journal.attempts), question.candidate)
        methods = [m for m in servers.methods_for(schema, tools) if (id(model), m) not in self._refused]
        for method in methods:
            try:
                runnable, prompt = servers.prepared(seeded, method, messages, schema, tools)
                reply = await _invoke(turn, question, model, runnable, prompt, settings)
            except Exception as error:
                if method == methods[-1] or not servers.refuses_method(error):
                    raise
            else:
                break
        # Only now is it clear that the method was at fault, and not the request.
        self._refused.update({(id(model), refused): model for refused in methods[: methods.index(method)]})
        return servers.received(method, reply)

    def _seeded(self, model: BaseChatModel, attempt: int, candidate: int | None) -> BaseChatModel:
        if self.seed is None or "seed" not in type(model).model_fields:
            return model
        # A hash, as seed + 1 would be the next seed's. Some servers take only 31 bits.
        derived = zlib.crc32(f"{self.seed}/{attempt}/{candidate}".encode()) >> 1
        return model.model_copy(update={"seed": derived if attempt or candidate else self.seed})


def takes_grammar(model: object) -> bool:
    """Such a model has the attribute `takes_grammar`, and decodes under the Lark grammar that it gets as `lark=`."""
    return getattr(model, "takes_grammar", False) is True


async def _through_one(middleware: Any, inner: Handler, request: Any, *, sync: bool) -> Any:
    """Retry middleware that gives up puts the error's text in the reply's place. The error is raised instead."""
    failure: Exception | None = None
    answered = False

    async def watched(request: Any) -> Any:
        nonlocal failure, answered
        try:
            response = await inner(request)
        except Exception as error:
            failure = error
            raise
        answered = True
        return response

    response = await wrapped([middleware], "wrap_model_call", watched, sync=sync)(request)
    reply = _reply_of(response)
    # Middleware may have asked a model of its own, whose reply has metadata.
    if failure and not (answered or reply.response_metadata or reply.usage_metadata):
        raise failure
    return response


def _reply_of(response: Any) -> AIMessage:
    inner: Any = getattr(response, "model_response", response)
    reply: AIMessage = inner if isinstance(inner, AIMessage) else inner.result[0]
    return reply


def _note(turn: Turn, question: Question, kind: Literal["planner", "instruction"], text: str) -> None:
    if question.in_transcript:
        turn.record(MessageEvent(type="message", kind=kind, text=text))


def _joined(system: SystemMessage | None, messages: list[BaseMessage]) -> list[BaseMessage]:
    """One system message, the user's part first: many chat templates take no second one."""
    if system is None:
        return messages
    own, given = messages[0].text, system.content
    content = f"{given}\n\n{own}" if isinstance(given, str) else [*given, {"type": "text", "text": own}]
    return [SystemMessage(content), *messages[1:]]


async def _invoke(
    turn: Turn,
    question: Question,
    model: Any,
    runnable: Any,
    prompt: list[BaseMessage],
    settings: dict[str, Any],
) -> AIMessage:
    event = ModelEvent(type="model", role=question.role, step=question.step, input_tokens=0, output_tokens=0, seconds=0)
    config = turn.child_config(
        question.label,
        stream=question.stream,
        role=question.role,
        step=question.step,
        candidate=question.candidate,
    )
    async with turn.slots:
        turn.check_budget("model", question.label)
        turn.invocation.model_calls_running += 1
        started = time.perf_counter()
        try:
            async with asyncio.timeout(turn.limits.model_timeout_s) as deadline:
                reply: AIMessage = await turn.invocation.either(runnable, "invoke", prompt, config, **settings)
            endings.check_stream_ended(reply, model)
        except Exception as error:
            if (cut := endings.reply_in(error)) is None:
                late = TimeoutError(f"timed out after model_timeout_s={turn.limits.model_timeout_s:g}")
                cause = late if deadline.expired() else error
                event["error"] = servers.error_line(cause, model)
                turn.record(event)
                raise cause from None
            reply = cut
        finally:
            turn.invocation.model_calls_running -= 1
            event["seconds"] = round(time.perf_counter() - started, 4)
    if usage := reply.usage_metadata:
        event["input_tokens"], event["output_tokens"] = usage["input_tokens"], usage["output_tokens"]
    turn.record(event)
    return endings.whole_or_empty(reply)
