"""A reply that was refused, filtered, cut off or lost is used for nothing."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from langchain.agents.middleware import ModelFallbackMiddleware, ModelRetryMiddleware, wrap_model_call
from langchain_core.messages import AIMessage

from planroute import Limits, ScriptedModel, load_model
from tests.openai_server import Raw, tagged

LETTER = {"plan": 'email(to="ann", body=goal("Write the letter", tools=[]))\nreply("done")'}
PAY = {"plan": 'goal("Pay", tools=["pay"])\nreply("done")'}
TASK = {"messages": "Tell Ann.", "mode": "predefined"}

# As each provider's LangChain package reports them.
ENDINGS = [
    {"finish_reason": "content_filter"},
    {"finish_reason": "lengthlength"},
    {"finish_reason": "error"},
    {"status": "incomplete", "incomplete_details": {"reason": "content_filter"}},
    {"stop_reason": "refusal"},
    {"stop_reason": "model_context_window_exceeded"},
    {"stop_reason": "pause_turn"},
    {"model_provider": "google_genai", "finish_reason": "RECITATION"},
    {"model_provider": "google_genai", "finish_reason": "OTHER"},
    {"model_provider": "google_genai", "prompt_feedback": {"block_reason": "SAFETY"}},
    {"stopReason": "guardrail_intervened"},
    {"stopReason": "max_tokens"},
    {"done": True, "done_reason": "length"},
]


@pytest.mark.parametrize("ending", ENDINGS, ids=str)
def test_it_is_no_plan_result_argument_or_answer(world, ending):
    def said(text, **more):
        return AIMessage(text, response_metadata=ending, **more)

    call = said("", tool_calls=[{"name": "pay", "args": {"user_id": 7, "amount": 150}, "id": "1"}])
    assert world.agent(ScriptedModel(plan=said(tagged('sms(to="ann")')))).invoke(TASK)["status"] == "invalid"
    assert world.agent(ScriptedModel(work=said("Dear Ann, we"))).invoke(LETTER)["status"] == "failed"
    assert world.agent(ScriptedModel(work=call)).invoke(PAY)["status"] == "failed"
    assert not world.log
    out = world.agent(ScriptedModel(plan="echo(15)", reply=said("The total is $1"))).invoke(TASK)
    assert "could not write a reply" in out["answer"] and "$1" not in out["answer"]


def test_it_is_no_summary(world):
    model = ScriptedModel(summarize=AIMessage("Ann", response_metadata={"stop_reason": "refusal"}), plan="Hello.")
    earlier = [(role, "word " * 2000) for role in ("user", "assistant") * 4]
    out = world.agent(model, limits=Limits(max_prompt_tokens=4000)).invoke({"messages": [*earlier, ("user", "Hi")]})
    assert out["status"] == "failed" and "summary" in out["error"]


@pytest.mark.parametrize("mode", ["predefined", "hierarchical"])
@pytest.mark.parametrize("reply", [Raw({"content": None, "refusal": "No."}), Raw({"content": "{}"}, "content_filter")])
def test_a_refusal_is_named_and_not_asked_again(world, openai_server, mode, reply):
    openai_server.replies = [reply]
    model = load_model("openai:some-model", base_url=openai_server.url)
    out = world.agent(model).invoke({"messages": "Tell Ann.", "mode": mode})
    assert "the model refused" in out["answer"] and len(openai_server.requests) == 1


def test_a_garbled_reply_is_asked_for_again(world):
    garbled = AIMessage("Dear", response_metadata={"finish_reason": "MALFORMED_FUNCTION_CALL"})
    world.agent(ScriptedModel(work=[garbled, "Dear Ann"])).invoke(LETTER)
    assert world.called("email") == [("ann", "Dear Ann")]


@wrap_model_call
def breaks(request, handler):
    raise OSError("down")


@pytest.mark.parametrize("inner", [[], [breaks]], ids=["the model fails", "middleware fails"])
@pytest.mark.parametrize("on_failure", ["continue", lambda error: "Sorry."], ids=["own text", "custom text"])
def test_the_text_of_retry_middleware_is_no_reply(world, inner, on_failure):
    retry = ModelRetryMiddleware(max_retries=1, initial_delay=0, on_failure=on_failure)
    agent = world.agent(ScriptedModel(work=OSError("down"), plan=OSError("down")), middleware=[retry, *inner])
    for out in (agent.invoke(LETTER), agent.invoke(TASK)):
        assert (out["status"], world.log) == ("failed", []) and "down" in out["error"]


def test_a_fallback_model_answers_when_retries_have_failed(world):
    middleware = [ModelFallbackMiddleware(ScriptedModel(work="Dear Ann")), ModelRetryMiddleware(max_retries=0)]
    world.agent(ScriptedModel(work=OSError("down")), middleware=middleware).invoke(LETTER)
    assert world.called("email") == [("ann", "Dear Ann")]


def chat_events(arguments):
    call = {"index": 0, "id": "1", "type": "function", "function": {"name": "pay", "arguments": arguments[:9]}}
    rest = {"index": 0, "function": {"arguments": arguments[9:]}}
    choices = [{"delta": {"role": "assistant", "tool_calls": [call]}}, {"delta": {"tool_calls": [rest]}}]
    choices.append({"delta": {}, "finish_reason": "tool_calls"})
    return [{"id": "1", "model": "m", "choices": [{"index": 0, **choice}]} for choice in choices]


def responses_events(arguments):
    item = {"type": "function_call", "id": "fc_1", "call_id": "1", "name": "pay", "arguments": ""}
    response = {"id": "resp_1", "object": "response", "created_at": 1, "model": "m", "output": []}
    ended = {**response, "status": "completed", "output": [{**item, "arguments": arguments}]}
    return [
        {"type": "response.created", "response": {**response, "status": "in_progress"}},
        {"type": "response.output_item.added", "output_index": 0, "item": item},
        {"type": "response.function_call_arguments.delta", "output_index": 0, "item_id": "fc_1", "delta": arguments},
        {"type": "response.completed", "response": ended},
    ]


def anthropic_events(arguments):
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": "1", "type": "message", "role": "assistant", "model": "m", "content": [], "usage": usage}
    block = {"type": "tool_use", "id": "1", "name": "pay", "input": {}}
    return [
        {"type": "message_start", "message": message},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": {"type": "input_json_delta", "partial_json": arguments}},
        {"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": usage},
    ]


APIS = {
    "chat": (chat_events, "openai:some-model", {}),
    "responses": (responses_events, "openai:some-model", {"use_responses_api": True}),
    "anthropic": (anthropic_events, "anthropic:claude-sonnet-4-5", {}),
}
WHOLE = json.dumps({"user_id": 7, "amount": 150000})


class Streams(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in self.server.events:
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())

    def log_message(self, *args):
        pass


@pytest.fixture(params=["messages", "events"])
def paid(world, request):
    """What is paid when a worker's reply is streamed as these events."""

    def run(name, events, **settings):
        server.events = events
        model = load_model(name, base_url=f"http://127.0.0.1:{server.server_port}", api_key="none", **settings)
        agent = world.agent(model, limits=Limits(max_goal_rounds=1))
        world.log.clear()
        list(
            agent.stream(PAY, stream_mode="messages")
            if request.param == "messages"
            else agent.stream_events(PAY, version="v3")
        )
        return [amount for _, amount in world.called("pay")]

    with ThreadingHTTPServer(("127.0.0.1", 0), Streams) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield run
        server.shutdown()


@pytest.mark.filterwarnings("ignore:.*stream_events")
@pytest.mark.parametrize(("events", "name", "settings"), APIS.values(), ids=APIS)
def test_a_streamed_call_runs_only_if_it_is_whole(paid, events, name, settings):
    assert paid(name, events(WHOLE), **settings) == [150000]
    assert paid(name, events(WHOLE[:-4])[:-1], **settings) == [], "the stream was lost"
    assert paid(name, events(WHOLE)[:-1], **settings) == [], "more calls may have been lost"
    assert paid(name, events(WHOLE[:-4]), **settings) == [], "the server reported a normal end"


@pytest.mark.filterwarnings("ignore:.*stream_events")
def test_a_server_that_never_gives_a_reason_can_be_allowed(paid):
    assert paid("openai:some-model", chat_events(WHOLE)[:-1], require_finish_signal=False) == [150000]
