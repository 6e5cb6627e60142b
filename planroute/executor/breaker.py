"""A circuit breaker for fallbacks. One serves all runs of an agent in a process."""

import threading
from collections import Counter
from time import monotonic

FAILURES_IN_A_ROW = 3
COOL_DOWN_S = 60.0


class Breaker:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._failures: Counter[str] = Counter()
        self._until: dict[str, float] = {}

    def is_suspended(self, tool: str) -> bool:
        return monotonic() < self._until.get(tool, 0)

    def note(self, tool: str, *, ok: bool) -> bool:
        """Count how a call went, and say whether that suspends the tool. After a cool-down, one failure does."""
        with self._lock:
            self._failures[tool] = 0 if ok else self._failures[tool] + 1
            trips = self._failures[tool] >= FAILURES_IN_A_ROW and not self.is_suspended(tool)
            if trips:
                self._until[tool] = monotonic() + COOL_DOWN_S
            return trips
