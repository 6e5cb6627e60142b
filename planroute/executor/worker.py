"""The worker of a subgoal: a goal loop that can also write a program, and so make many calls in one round."""

from typing import ClassVar

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage

from planroute.executor.gate import Outcome
from planroute.executor.goal import PARTIAL, GoalLoop, tool_error
from planroute.executor.interpreter import Host, Interpreter
from planroute.models.results import Line, as_data, call_line, fitted
from planroute.plans.program.compiler import compile_program
from planroute.state import events as ev
from planroute.state.errors import Faults
from planroute.state.values import Schema, decoded, object_schema
from planroute.tools.tool import RUN_PLAN

_ENDINGS = {"reply": "done", "ask": "needs_input", "fail": "failed"}
_RUN_PLAN: Schema = {
    "type": "function",
    "function": {
        "name": RUN_PLAN,
        "description": "Run a Python program that calls your tools as functions. You get the result of each call.",
        "parameters": object_schema(program={"type": "string"}),
    },
}


class ProgramWorker(GoalLoop):
    writes_programs: ClassVar[bool] = True

    def _own_tools(self) -> list[Schema]:
        return [_RUN_PLAN, self._end_tool()]

    async def _act(self, place: ev.Place, reply: AIMessage) -> Outcome | list[BaseMessage]:
        if [call["name"] for call in reply.tool_calls] != [RUN_PLAN] or reply.invalid_tool_calls:
            return await super()._act(place, reply)
        (call,) = reply.tool_calls
        key = (Interpreter, place["key"])
        try:
            interpreter = self.turn.invocation.memo.pop(key, None) or self._interpreter(call["args"].get("program"))
        except Faults as error:
            return [tool_error(call, f"nothing ran: {error}")]
        request = self.request
        host = Host(
            self.agent,
            self.turn,
            self.gate,
            request.clock,
            request.generation,
            place_of=lambda index: ev.within(place, f":{index + 1}"),
        )
        ended = await interpreter.run(host, key)
        records = self.turn.journal.step_calls(place)
        self._effects.update(record.call["effect"] for record in records if record.outcome == "ok")
        self._effects.update("write" for listed in interpreter.outcomes.values() for each in listed if each.changed)
        lines = [
            *map(call_line, records),
            *(Line("printed ", as_data(t)) for t in interpreter.printed(self.agent, self.turn, ended)),
        ]
        hide = self.agent.prompter.artifacts(self.turn).hide
        if ended.how in _ENDINGS and not interpreter.has_unread_text(ended.step):
            ending = self._end({"outcome": _ENDINGS[ended.how], "result": decoded(ended.text)})
            if isinstance(ending, Outcome):
                return ending
            lines.append(Line(hide(ending)))
        elif ended.how in ("error", "assert"):
            lines.append(Line(f"the program stopped: {hide(ended.text)}"))
        texts, is_cut = fitted(self.turn, lines, self._room // 2)
        self._partial |= is_cut
        return [ToolMessage("\n".join(texts) or "It made no call.", tool_call_id=call["id"] or "", name=RUN_PLAN)]

    def _interpreter(self, source: object) -> Interpreter:
        tools = {tool.name: tool for tool in self._tools}
        compiled = compile_program(str(source or ""), tools, (), self.turn.journal.turn["inputs"])
        if compiled.goals:
            raise Faults("a worker's program cannot have a goal")
        if self._partial and any(tools[name].effect != "read" for _, names in compiled.steps for name in names):
            raise Faults(PARTIAL)
        return Interpreter(compiled, {})
