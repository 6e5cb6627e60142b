import pytest
from langchain_core.tools import StructuredTool

from planroute import ScriptedModel, create_plan_agent, read_only
from planroute.models.catalog import Catalog
from planroute.tools.tool import toolbox

DOCSTRINGS = {
    "numpy": (
        "Wire money.\n\nParameters\n----------\namount : int\n    In cents.\n\nReturns\n-------\ndict\n    Has receipt."
    ),
    "google": "Wire money.\n\nArgs:\n    amount (int): In cents.\n\nReturns:\n    dict: Has receipt.",
    "sphinx": "Wire money.\n\n:param amount: In cents.\n:type amount: int\n:return: Has receipt.\n:rtype: dict",
}


def described(text):
    def wire(amount):
        pass

    wire.__doc__ = text
    return Catalog(toolbox([wire])).text


@pytest.mark.parametrize("style", DOCSTRINGS)
def test_types_that_only_a_docstring_gives_are_shown(style):
    assert described(DOCSTRINGS[style]) == "!wire(amount: int (In cents)) -> dict # Wire money. Has receipt."


@pytest.mark.parametrize(
    "text",
    [
        "Wire money.\n\nNever above 500.\nIMPORTANT: ask first.",
        "Wire money.\n\nArgs:\n    amount: The amount.\n\nNever above 500.\n\nIMPORTANT: ask first.",
        "Wire money.\n\nArgs:\n    amount: Never above 500.\n\nNote:\n    IMPORTANT: ask first.",
        "Wire.\n\nParameters\n----------\namount : int\n    Never above 500.\n\nNotes\n-----\nIMPORTANT: ask first.",
        "Wire money.\n\nReturns:\n    Never above 500.\n\nExample:\n    IMPORTANT: ask first.",
    ],
)
def test_no_rule_in_a_description_is_lost(text):
    assert "Never above 500" in described(text) and "IMPORTANT: ask first" in described(text)


def many(count):
    nouns = [f"{kind}{number}" for number in range(60) for kind in ("crate", "pallet", "truck", "dock", "route")]
    about = "Gives its name, its owner, where it is now and when it was last moved. Fails if there is none of that id."
    return [
        read_only(
            StructuredTool(
                name=f"get_{noun}",
                description=f"Look one {noun} up in the yard's register. {about}",
                args_schema={"type": "object", "properties": {f"{noun}_id": {"type": "integer"}}},
                func=lambda **args: args,
            )
        )
        for noun in nouns[:count]
    ]


def test_many_tools_cost_little_more_than_few_and_the_likely_ones_come_in_detail():
    prompts = []
    for count in (30, 300):
        model = ScriptedModel("Hello.")
        create_plan_agent(model, many(count)).invoke({"messages": "Where is truck3?"})
        prompts.append(model.requests[0].text)
    assert len(prompts[1]) < 1.5 * len(prompts[0])
    assert "get_truck3(truck3_id?: integer)" in prompts[1] and "get_route59\n" in prompts[1]


def test_a_plan_can_ask_for_the_details_of_more():
    model = ScriptedModel(plan="help(get_route59)", replan="Ok.")
    create_plan_agent(model, many(300)).invoke({"messages": "Hm."})
    assert ["route59_id?: integer" in request.text for request in model.requests] == [False, True]


def test_a_list_does_not_reach_a_parameter_that_a_docstring_gives_one_value():
    def wire(amount):
        return 1

    wire.__doc__ = DOCSTRINGS["numpy"]
    agent = create_plan_agent(ScriptedModel({}), [wire])
    assert "amount: expected int, got [5]" in agent.invoke({"plan": "n = [5]\nwire(n)"})["error"]
    assert agent.invoke({"plan": "wire('5')"})["status"] == "completed"
