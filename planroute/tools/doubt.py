"""Telling a refusal from an error that leaves a change in doubt."""

import re

from langchain_core.tools import ToolException

# By name, as each HTTP client has its own classes.
_NO_ANSWER = re.compile(
    "Timeout|Disconnected|ConnectionReset|ConnectionAborted|IncompleteRead|RemoteProtocol|^ReadError"
)
# How langchain.mcp words a call whose answer never came.
_NO_MCP_ANSWER = ("timed out. It may still be running", "The server may be unavailable")


def may_have_run(error: BaseException | None) -> bool:
    """Whether an error leaves open if the call took effect: it timed out, or the line went dead."""
    if error is None:
        return False
    if _NO_ANSWER.search(type(error).__name__) or getattr(getattr(error, "response", None), "status_code", 0) == 504:
        return True
    if isinstance(error, ToolException) and any(words in str(error) for words in _NO_MCP_ANSWER):
        return True
    members = error.exceptions if isinstance(error, BaseExceptionGroup) else ()
    return any(map(may_have_run, (*members, error.__cause__ or error.__context__)))
