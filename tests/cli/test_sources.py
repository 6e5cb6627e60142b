import json
from pathlib import Path
from textwrap import dedent

import pytest


@pytest.fixture
def offered(cli):
    """Which of some names are tools, going by the faults of a plan that calls each."""

    def among(names, *specs):
        Path("plan.json").write_text(json.dumps({"steps": [{"id": name, "tool": name} for name in names.split()]}))
        ran = cli("check", "plan.json", *(f"--tools={spec}" for spec in specs))
        assert ran.err == ""
        return " ".join(name for name in names.split() if f"there is no tool {name!r}" not in ran.out)

    return among


def write(name, text):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(dedent(text))


def test_a_file_offers_what_it_defines_and_not_what_it_imports_from_a_sibling(offered):
    write("app/state.py", "from planroute import read_only\n@read_only\ndef wipe(): ...\ndef helper(): ...")
    write(
        "app/tools.py",
        """
        from os.path import join
        from planroute import read_only
        from state import helper, wipe

        def plain(): ...
        async def waiting(): ...
        def _private(): ...
        def find(): ...
        marked = read_only(find)
        """,
    )
    assert offered("plain waiting find _private join helper wipe", "app/tools.py") == "plain waiting find"


@pytest.mark.parametrize(
    ("spec", "expected"),
    [("kit.py", "a"), ("kit", "a"), ("kit.py:b", "b"), ("kit:both", "a b")],
)
def test_a_list_or_a_name_picks_the_tools(offered, spec, expected):
    write("kit.py", "def a(): ...\ndef b(): ...\nTOOLS = [a]\nboth = (a, b)")
    assert offered("a b", spec) == expected


def test_files_may_share_a_name_with_each_other_or_with_a_library(offered):
    for number, name in enumerate(["one/tools.py", "two/tools.py", "two/json.py"]):
        write(name, f"def f{number}(): ...")
    assert offered("f0 f1 f2", "one/tools.py", "two/tools.py", "two/json.py", "one/tools.py") == "f0 f1 f2"


def test_an_environment_brings_its_tools(cli):
    write("shop.py", "from planroute import Shop\nenvironment = Shop()")
    write("plan.yaml", "steps: [{id: mug, tool: check_stock, args: {product: mug}}]\nanswer: ${mug.in_stock}")
    assert cli("run", "--plan", "plan.yaml", "--tools", "shop.py", "--json").json["answer"] == "130"


@pytest.mark.parametrize(
    ("text", "spec", "cause"),
    [
        ("", "other.py", "no file other.py"),
        ("", "other", "No module named 'other'"),
        ("", "kit.py", "has no tools"),
        ("", "kit.py:x", "nothing named 'x'"),
        ("", "planroute:Shop", "Name an instance"),
        ("x = 3", "kit.py:x", "3 is not a tool"),
        ("\n1 / 0", "kit.py", "division by zero (kit.py, line 2)"),
        ("def f(:", "kit.py", "(kit.py, line 1)"),
        ("raise SystemExit(0)", "kit.py", "Cannot import kit.py"),
    ],
)
def test_a_source_that_gives_no_tools_says_why(cli, served, text, spec, cause):
    write("kit.py", text)
    ran = cli("run", "Do it.", "--tools", spec, *served)
    assert (ran.code, ran.err.count("\n")) == (2, 1)
    assert cause in ran.err
