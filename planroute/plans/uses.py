"""Where a step uses other steps' results, and what it needs them to be."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from planroute.plans.references import Reference, references
from planroute.state.plan import Condition, Step
from planroute.state.values import Schema
from planroute.tools.schemas import schema_at
from planroute.tools.tool import Toolbox


@dataclass(frozen=True)
class Use:
    reference: Reference
    where: str
    """The part of the step, such as `args.to`."""
    wants: Schema | None
    """The schema that the value must fit, or None if it is formatted into text."""
    certain: bool
    """Whether the value is needed on every path through the step."""


def uses(step: Step, tools: Toolbox) -> Iterator[Use]:
    def parameters(tool: str | None) -> Schema:
        return tools[tool].accepts if tool in tools else {}

    always, when = step.when is None, step.when
    parts: list[tuple[str, Any, Schema | None, bool]] = [
        ("when", when and ([when.value, when.fits] if isinstance(when, Condition) else when), {}, False),
        ("for_each", step.for_each, {"type": "array"}, always),
        ("args", step.args, parameters(step.tool), always),
        ("goal", step.goal, None, always),
        ("expect", step.expect, {}, always),
    ]
    if step.fallback:
        parts.append(("fallback.args", step.fallback.args, parameters(step.fallback.tool), False))
    for part, value, schema, certain in parts:
        for reference, at, alone in references(value) if value else ():
            wants = (schema_at(schema, at) or {}) if alone and schema is not None else None
            yield Use(reference, ".".join((part, *at)), wants, certain)


def is_item(step: Step, reference: Reference) -> bool:
    return reference.root == "item" and step.for_each is not None


def changes_things(step: Step, tools: Toolbox) -> bool:
    return any(name not in tools or tools[name].effect != "read" for name in step.tool_names)
