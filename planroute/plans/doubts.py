"""What a model's plan may well have wrong, though no check can be sure. The model is told once."""

from planroute.plans.uses import uses
from planroute.state.plan import Plan
from planroute.state.values import is_index
from planroute.tools.schemas import branches
from planroute.tools.tool import Toolbox


def doubts(plan: Plan, tools: Toolbox) -> list[str]:
    untyped = {
        step.id: tools[step.tool]
        for step in plan.steps
        if step.tool and not any("properties" in b or b.get("items") for b in branches(tools[step.tool].result))
    }
    found = []
    for step in plan.steps:
        for use in uses(step, tools):
            tool = untyped.get(use.reference.root)
            fields = [part for part in use.reference.path if not is_index(part)]
            if tool and fields and fields[-1] not in tool.base.description:
                found.append(
                    f"step {step.id}: {tool.name} does not say which fields its result has, so {use.reference} "
                    f'is a guess. Read the value from the real result with a goal step, such as {{"id": "value", '
                    f'"goal": "Give the {fields[-1]} in ${{{use.reference.root}}}", "tools": []}}'
                )
    return found
