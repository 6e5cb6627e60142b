"""A chat-completions server on loopback, for the real ChatOpenAI client to talk to."""

import json
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from planroute.models.tags import with_tags


@dataclass
class Status:
    """A reply that is an HTTP error."""

    code: int
    message: str = "refused"


@dataclass
class Raw:
    """A reply whose assistant message is sent as it is."""

    message: dict
    finish_reason: str = "stop"


def calls(name, /, **args):
    function = {"name": name, "arguments": json.dumps(args)}
    message = {"content": None, "tool_calls": [{"id": f"call_{name}", "type": "function", "function": function}]}
    return Raw(message, "tool_calls")


def asked_for(request):
    """The name of the schema that a request wants (split, verdict, …), or "tools", "plan", "review" or "text"."""
    if "response_format" in request:
        return request["response_format"]["json_schema"]["name"]
    if isinstance(request.get("tool_choice"), dict):
        return request["tool_choice"]["function"]["name"]
    if request.get("tools"):
        return "tools"
    last = json.dumps(request["messages"][-1]["content"])
    if "<plan" not in json.dumps(request["messages"][0]) or "Reply to the user now" in last:
        return "text"
    return "review" if "</plan_results>" in last and "attempt failed" not in last else "plan"


def tagged(program, **attributes):
    return with_tags(program, attributes)


def all_roles(mode, step):
    """Replies that declare the mode, and make one call in it."""
    call = f"{step['id']} = {step['tool']}(**{step['args']!r})"

    def plan(request):
        only_declares = mode in ("hierarchical", "search") and "approach" not in json.dumps(request["messages"][-1])
        return tagged("" if only_declares else call, mode=mode, reason="It fits.")

    return {
        "declaration": {"reason": "It fits.", "ranking": [mode]},
        "plan": plan,
        "review": "Done.",
        "split": {"subgoals": [{"id": step["id"], "goal": "Do it", "tools": [step["tool"]], "needs": []}]},
        "tools": [calls(step["tool"], **step["args"]), calls("end_step", outcome="done", result="It is done.")],
        "proposal": {"approaches": ["one", "two"]},
        "rubric": {"criteria": [{"question": "Is it done?", "critical": True}]},
        "verdict": {"reason": "It is.", "met": [True]},
        "text": "Done.",
    }


class OpenAIServer(ThreadingHTTPServer):
    """Set `replies` to a list, a function of the request, or a dict from `asked_for` to a list or one reply.

    A reply is a text, a JSON value, a Raw or a Status.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.replies = []
        self.requests = []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def reply_to(self, request):
        self.requests.append(request)
        replies = self.replies[asked_for(request)] if isinstance(self.replies, dict) else self.replies
        reply = replies.pop(0) if isinstance(replies, list) else replies
        return reply(request) if callable(reply) else reply

    def handle_error(self, request, client_address):
        """A client that has timed out is no error."""


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        try:
            reply = self.server.reply_to(request)
        except LookupError:
            reply = Status(409, f"the test has no reply for {asked_for(request)}")
        if isinstance(reply, Status):
            return self._send(reply.code, json.dumps({"error": {"message": reply.message}}))
        if not isinstance(reply, Raw):
            reply = Raw({"content": reply if isinstance(reply, str) else json.dumps(reply)})
        message = {"role": "assistant", **reply.message}
        head = {"id": f"chat-{len(self.server.requests)}", "created": 0, "model": request["model"]}
        usage = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
        if not request.get("stream"):
            choice = {"index": 0, "message": message, "finish_reason": reply.finish_reason}
            return self._send(
                200, json.dumps({**head, "object": "chat.completion", "choices": [choice], "usage": usage})
            )
        text, deltas = message.pop("content") or "", [message]
        for index, call in enumerate(message.get("tool_calls", ())):
            call["index"] = index
        deltas += [{"content": text[start : start + 8]} for start in range(0, len(text), 8)]
        choices = [{"index": 0, "delta": delta} for delta in deltas]
        choices.append({"index": 0, "delta": {}, "finish_reason": reply.finish_reason})
        chunks = [*({"choices": [choice]} for choice in choices), {"choices": [], "usage": usage}]
        lines = [json.dumps({**head, "object": "chat.completion.chunk", **chunk}) for chunk in chunks]
        return self._send(200, "".join(f"data: {line}\n\n" for line in [*lines, "[DONE]"]), "text/event-stream")

    def _send(self, code, body, kind="application/json"):
        self.send_response(code)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body.encode())))
        self.send_header("retry-after-ms", "1")
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *args):
        pass
