"""The bounds that make every run end."""

from dataclasses import dataclass, fields

from planroute.state.errors import SetupError

_MAY_BE_ZERO = {"max_tool_calls", "max_model_calls", "max_replans", "max_repairs", "max_switches", "max_late_seconds"}


@dataclass(frozen=True, kw_only=True)
class Limits:
    """Bounds on one turn. All workers and candidates share them, and a resume does not reset them."""

    max_steps: int = 200
    """Steps in one plan. A longer plan does not pass the check."""
    max_tool_calls: int = 500
    """Tool calls, retries and calls in forks included. Checked before each."""
    max_model_calls: int = 100
    """Model calls, repairs and the reply included. Checked before each."""
    max_tokens: int = 2_000_000
    """Input and output tokens as the model reports them. Checked before each model call."""
    max_seconds: float = 3600
    """Running time, without pauses. Checked before each call."""
    max_replans: int = 12
    """Revisions of a plan by a model."""
    max_switches: int = 1
    """Times that a declared mode which has failed gives way to the next in the ranking."""
    max_repairs: int = 2
    """Times that one faulty reply goes back to the model."""
    max_depth: int = 3
    """Levels of subgoals in hierarchical mode."""
    max_candidates: int = 4
    """Rivals in search mode, four at most."""
    max_goal_rounds: int = 16
    """Model calls of one goal step."""
    max_items: int = 200
    """Items of one `for_each`."""
    max_concurrency: int = 16
    """Tool and model calls running at once."""
    timeout_s: float = 120
    """One tool call, unless its step has a `timeout_s`."""
    max_late_seconds: float = 10
    """The wait for a change that is still running at its time limit. A resume or a new turn waits as long again."""
    model_timeout_s: float = 600
    """One model call, with its client's retries."""
    max_result_bytes: int = 16_000_000
    """One tool result, as JSON."""
    max_prompt_tokens: int = 100_000
    """One prompt, or less if the model's profile says so. Old turns are summarised to stay within it."""
    max_program_seconds: float = 10
    """The time that one program spends in its own code, without its calls."""
    max_program_bytes: int = 500_000_000
    """The memory of one program."""

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            kind = "a whole number" if field.type is int else "a number"
            zero = field.name in _MAY_BE_ZERO
            if type(value) not in (int, field.type) or not (value > 0 or (zero and value == 0)):
                bound = "from 0 up" if zero else "above 0"
                raise SetupError(f"Limits.{field.name} must be {kind} {bound}, not {value!r}.")
        if self.max_candidates > 4:
            raise SetupError(f"Limits.max_candidates can be 4 at most, not {self.max_candidates}.")
