"""Error messages often quote the request that failed, key and all. The ledger must not."""

import os
import re
from collections.abc import Iterable

from planroute.state.values import excerpt

_SECRET_NAME = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIALS?)(_|$)", re.IGNORECASE)
_SECRET_TEXT = re.compile(
    r"\bsk-[\w*-]{8,}"
    r"|(\b(?:Bearer|Basic) |(?:key|token|secret|password)(?:=|['\"]?: b?['\"]?))"
    r"(?![a-z]{1,20}\b(?![.=_-]))[\w.~+/%=-]{8,}"
    r"|(?<=://)[^/\s:@]{0,99}:[^/\s@]{1,199}(?=@)",
    re.IGNORECASE,
)
_SHORTEST_SECRET = 8
_LONGEST_ERROR = 2000


def redacted(text: str, known: Iterable[str] = ()) -> str:
    from_environment = (value for name, value in os.environ.items() if _SECRET_NAME.search(name))
    for secret in (*known, *from_environment):
        if len(secret) >= _SHORTEST_SECRET:
            text = text.replace(secret, "[redacted]")
    text = _SECRET_TEXT.sub(r"\1[redacted]", text).encode(errors="replace").decode()
    return excerpt(text, _LONGEST_ERROR)


def error_text(error: BaseException, known: Iterable[str] = ()) -> str:
    """An exception as one line that is safe to store."""
    return redacted(f"{type(error).__name__}: {error}".removesuffix(": "), known)
