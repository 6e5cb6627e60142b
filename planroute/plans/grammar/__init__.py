"""The grammars under which a small model writes plans. `guide.py` is the way in."""

from planroute.plans.grammar.guide import Guide, Stage

__all__ = ["Guide", "Stage"]
