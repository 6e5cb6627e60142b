"""How large a trace may be. Matching steps in words takes time in steps times actions."""

from planroute.audit.trace import TraceError

MAX_FILE_BYTES = 200_000_000
MAX_STEPS = 500
MAX_ACTIONS = 5_000
MAX_DEPTH = 16


def check_size(steps: int, actions: int) -> None:
    for what, count, most in (("steps", steps, MAX_STEPS), ("actions", actions, MAX_ACTIONS)):
        if count > most:
            raise TraceError(f"The trace has {count:,} {what}, and the limit is {most:,}.")
