"""The exit statuses. Scripts depend on them."""

from enum import IntEnum


class Exit(IntEnum):
    OK = 0
    NOT_COMPLETED = 1
    ERROR = 2
    PAUSED = 3
    INTERRUPTED = 130
