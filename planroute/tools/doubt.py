"""Telling a refusal from an error that leaves a change in doubt.

Errors are known by the names of their classes, as each client has its own and none of them is imported here.
"""

import json
import re
from collections.abc import Collection, Iterator
from traceback import walk_tb
from typing import Any

from planroute.state.values import as_text

_NOT_CONNECTED = re.compile(
    "ConnectionRefused|ConnectError|ConnectTimeout|ConnectionTimeout|PoolTimeout|NewConnectionError|ClientConnector"
    "|EndpointConnectionError|ServerSelectionTimeout|SSLCertVerification|^gaierror"
)
_NO_ANSWER = re.compile(
    "Timeout|DeadlineExceeded|Disconnect|ConnectionError|ConnectionClosed|ConnectionLost|ConnectionFailure"
    "|IncompleteRead|RemoteProtocol|^ReadError|^WriteError|^NetworkError|^SSLError|BrokenResource|EndOfStream"
)
_UNREADABLE = re.compile(
    "JSONDecodeError|DecodingError|^DecodeError|ContentTypeError|ChunkedEncoding|ClientPayloadError|BadStatusLine"
    "|ResponseValidation|ResponseParser"
)
_SLIP = re.compile("^(Key|Index|Type|Attribute|Validation|Parse|UnicodeDecode)Error$")
# Database drivers and gRPC have one class for all causes, so the message has to tell.
_DRIVER = re.compile("OperationalError|InterfaceError|DatabaseError|PostgresError|ConnectionError|RpcError")
_DRIVER_NOT_CONNECTED = re.compile(
    r"connection failed|connection refused|(could not|can't|failed to) connect|Error -?\d+ connecting", re.IGNORECASE
)
_DRIVER_LOST = re.compile(
    r"(lost|closed|terminating)( the)? connection|connection (\w+ ){0,2}(lost|closed)|gone away|consuming input failed"
    r"|SSL SYSCALL|communication link failure|StatusCode\.(UNAVAILABLE|DEADLINE_EXCEEDED|INTERNAL|UNKNOWN|DATA_LOSS)",
    re.IGNORECASE,
)
_LOST_IN_WORDS = re.compile(
    r"(?<!connect )(?<!session )\btimed out|[:\"] ?timeout\W*$|connection (reset|aborted|lost)|lost connection"
    r"|broken pipe|server (disconnected|closed the connection)|bad gateway|gateway time-?out|internal server error"
    r"|\b5\d\d (server error|service unavailable)"
    r"|\b(HTTP( error)?|server error|status(_?code| code)?)\W{1,4}5\d\d\b"
    # How langchain.mcp words a call whose answer never came, and the server's own internal error.
    r"|The server may be unavailable|JSON-RPC error -32603",
    re.IGNORECASE,
)
# The MCP client raises these after the server has run the tool.
_UNUSABLE_MCP_RESULT = re.compile(
    "Invalid structured content returned|did not return structured content|Invalid schema for tool"
    "|ran, but its output schema|Converting MCP audio content|Unknown MCP content type"
)


def may_have_run(error: BaseException | None, args: Collection[Any] = ()) -> bool:
    """Whether an error, or any in its chain of causes, leaves open if the call took effect.

    `args` are the call's arguments: a tool that cannot parse one of them has read no response.
    """
    try:
        return error is not None and _any_leaves_doubt(error, args)
    except Exception:
        # A client's error may raise when it is looked at. What cannot be read is no proof of a refusal.
        return True


def _any_leaves_doubt(error: BaseException, args: Collection[Any]) -> bool:
    waiting, seen = [error], set()
    while waiting:
        if id(each := waiting.pop()) in seen:
            continue
        seen.add(id(each))
        if _leaves_doubt(each, args):
            return True
        causes = [*_wrapped(each), *filter(None, [each.__context__])]
        if _is(each, _NOT_CONNECTED) and type(each).__module__ != "builtins":
            # A client's ConnectTimeout comes from the socket's plain TimeoutError, which adds no doubt.
            for plain in [cause for cause in causes if type(cause) is TimeoutError]:
                seen.add(id(plain))
                causes += filter(None, [plain.__context__])
        waiting += causes
    return False


def tells_of_lost_answer(failure: Any) -> bool:
    """Whether a failure in words is one of the transport. Many tools catch every error, and return its text."""
    return bool(_LOST_IN_WORDS.search(as_text(failure)))


def _leaves_doubt(error: BaseException, args: Collection[Any]) -> bool:
    if _never_connected(error):
        return False
    if status := _http_status(error):
        # A server redirects with 302 or 303 when it has acted.
        return status >= 500 or status in (302, 303) or (status < 300 and _is(error, _UNREADABLE))
    if isinstance(error, json.JSONDecodeError) and error.doc in args:
        return False
    if _is(error, _NO_ANSWER) or _is(error, _UNREADABLE) or (_is(error, _SLIP) and _had_a_response(error)):
        return True
    text = _text(error)
    if _is(error, _DRIVER) and (getattr(error, "connection_invalidated", False) or _DRIVER_LOST.search(text)):
        return True
    return tells_of_lost_answer(text) or bool(_UNUSABLE_MCP_RESULT.search(text))


def _never_connected(error: BaseException, depth: int = 10) -> bool:
    """Clients wrap a failure to connect in the same class as a connection that was lost."""
    if _is(error, _NOT_CONNECTED) or (_is(error, _DRIVER) and _DRIVER_NOT_CONNECTED.search(_text(error))):
        return True
    inner = list(_wrapped(error)) if depth else []
    return bool(inner) and all(_never_connected(each, depth - 1) for each in inner)


def _wrapped(error: BaseException) -> Iterator[BaseException]:
    """The errors that this one stands for. Its `__context__` may be an earlier try's, and so is not among them."""
    members = error.exceptions if isinstance(error, BaseExceptionGroup) else ()
    held = (error.__cause__, *members, *error.args, vars(error).get("reason"), vars(error).get("orig"))
    return (each for each in held if isinstance(each, BaseException))


def _http_status(error: BaseException) -> int | None:
    response = getattr(error, "response", None)
    found = [
        getattr(holder, name, None) for holder in (response, error) for name in ("status_code", "status", "http_status")
    ]
    if _is(error, re.compile("HTTP|API", re.IGNORECASE)):
        found.append(getattr(error, "code", None))
    if isinstance(response, dict):
        # botocore
        found.append(response.get("ResponseMetadata", {}).get("HTTPStatusCode"))
    return next((each for each in found if isinstance(each, int) and 200 <= each < 600), None)


def _had_a_response(error: BaseException) -> bool:
    """Whether the tool held a server's yes to a change, as when `response.json()["id"]` finds no such key."""
    values = (value for frame, _ in walk_tb(error.__traceback__) for value in list(frame.f_locals.values()))
    return any(
        getattr(vars(each).get("request") or vars(each).get("_request"), "method", "GET") not in ("GET", "HEAD")
        and getattr(each, "status_code", None) in range(200, 300)
        for each in values
        if type(each).__name__ == "Response" and hasattr(each, "__dict__")
    )


def _is(error: BaseException, names: re.Pattern[str]) -> bool:
    return any(names.search(kind.__name__) for kind in type(error).__mro__)


def _text(error: BaseException) -> str:
    return str(error)[:10_000]
