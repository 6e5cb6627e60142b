"""A parameter gets its value, whatever it is called."""

import pytest
from langchain_core.callbacks import Callbacks
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, StructuredTool, tool
from langgraph.prebuilt import ToolRuntime

from planroute import IdempotencyKey, ScriptedModel, SetupError, create_plan_agent, tool_call
from tests.tools.relay import FORMS, call, run

NAMES = ["config", "args", "kwargs", "self", "runtime", "callbacks", "run_manager", "_id"]


def function_with(name, prefix=""):
    scope = {}
    exec(f"{prefix}def deploy({name}: str = 'production'):\n    'Deploy.'\n    return {name}", scope)
    return scope["deploy"]


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("prefix", ["", "async "])
def test_a_function_gets_the_planned_value_or_its_own_default(name, prefix):
    deploy = function_with(name, prefix)
    assert call(deploy, "plan file", **{name: "staging"})["outputs"]["a"] == "staging"
    assert call(tool(deploy), "program", **{name: "staging"})["outputs"]["a"] == "staging"
    assert call(deploy, "plan file")["outputs"]["a"] == "production"


@pytest.mark.parametrize("form", FORMS)
def test_a_tool_with_a_json_schema_gets_them_all(form):
    schema = {"type": "object", "properties": {name: {"type": "string"} for name in NAMES}}
    echo = StructuredTool(name="echo", description="Echo.", args_schema=schema, func=lambda **given: given)
    args = {name: name.upper() for name in NAMES}
    assert call(echo, form, **args)["outputs"]["a"] == args


def test_injected_arguments_still_arrive_beside_them():
    def deploy(
        config: str, _id: int, run: RunnableConfig, runtime: ToolRuntime, key: IdempotencyKey, callbacks: Callbacks
    ):
        return [config, _id, "configurable" in run, key == runtime.tool_call_id, callbacks is not None]

    assert call(deploy, "program", config="staging", _id=3)["outputs"]["a"] == ["staging", 3, True, True, True]
    assert call(deploy, "program", config="staging", _id=3, key="mine")["status"] == "invalid"


def test_positional_and_variadic_parameters_get_their_values():
    def tag(first: int, /, second: int, *rest: int, last: int = 0, **labels):
        return [first, second, rest, last, labels]

    out = call(tag, "program", first=1, second=2, rest=[3, 4], colour="red")
    assert out["outputs"]["a"] == [1, 2, [3, 4], 0, {"colour": "red"}]


def test_a_worker_can_give_such_a_parameter():
    def work(request):
        last = request.messages[-1]
        return last.text if last.type == "tool" else tool_call("deploy", args="staging")

    plan = {"steps": [{"id": "a", "goal": "Deploy", "tools": ["deploy"]}], "answer": "${a}"}
    agent = create_plan_agent(ScriptedModel(work=work), [function_with("args")])
    assert agent.invoke({"plan": plan})["answer"] == "staging"


class Shell(BaseTool):
    name: str = "shell"
    description: str = "Run."

    def _run(self, args: list[str]): ...


@pytest.mark.parametrize(("source", "name"), [(Shell(), "args"), (function_with("model_config"), "model_config")])
def test_set_up_names_a_parameter_that_cannot_get_its_value(source, name):
    with pytest.raises(SetupError, match=name):
        run("pass", source)
