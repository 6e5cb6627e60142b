import pickle
import subprocess
import sys
import threading
from contextlib import closing
from pathlib import Path
from textwrap import dedent

import pytest

from planroute import Limits, SetupError, create_plan_agent, run_study
from planroute.study.environments.own import from_file, from_function
from tests.world import script, step

EXAMPLE = Path(__file__).parents[2] / "examples" / "own_tasks.py"
TOOL = "count = []\ndef add() -> int:\n    count.append(1)\n    return len(count)\n"
TASKS = "tasks = ['Add one.']\n"
CHECK = "def check(task, answer):\n    return len(count) == 1\n"
REFERENCE = "def reference(task):\n    return {'steps': [{'id': 'a', 'tool': 'add'}]}\n"
COUNTER = TOOL + TASKS + CHECK


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))

    def written(text, name="mine.py"):
        (tmp_path / name).write_text(dedent(text))
        return tmp_path / name

    return written


def opened(benchmark):
    return benchmark.open(benchmark.tasks()[0], 7)


def call(world, tool, /, **args):
    return next(each for each in world.tools() if each.name == tool).invoke(args)


def cell(text):
    """Run as a notebook does, with no file."""
    exec(compile(dedent(text), "<cell>", "exec"), names := {"__name__": "__main__"})
    return names


def test_the_example_runs_and_search_tries_its_writes_on_copies(tmp_path):
    model = script(step("pay", "transfer", payer="Ann", payee="Raj", amount=15))
    rows = run_study(EXAMPLE, tmp_path, conditions=["idle", "predefined", "search"], model=model, quiet=True)
    assert [(row["condition"], row["task"]) for row in rows if row["success"]] == [("predefined", "1"), ("search", "1")]
    assert rows[-1]["tool_calls"] == 3


def test_the_example_reads_a_number_whole():
    benchmark = from_file(EXAMPLE)
    with closing(benchmark.open(benchmark.tasks()[2], 7)) as world:
        passed = [answer for answer in ("She has 50.", "$50.00", "150", "50.5") if world.verdict(answer).success]
    assert passed == ["She has 50.", "$50.00"]


@pytest.mark.parametrize("beside", [False, True], ids=["in the file", "in a file that it imports"])
def test_episodes_side_by_side_have_state_of_their_own(write, tmp_path, beside):
    write(TOOL, "kit.py")
    tool = "from kit import add, count\ntools = [add]\n" if beside else TOOL
    path = write(tool + "tasks = ['Add one.'] * 12\n" + CHECK + REFERENCE)
    rows = run_study(path, tmp_path / "out", conditions=["reference", "idle"], concurrency=8, quiet=True)
    assert [row["success"] for row in rows] == [True] * 12 + [False] * 12
    assert not [name for name in sys.modules if name.startswith(("mine", "kit"))]


def test_the_checker_and_the_reference_are_no_tools(write):
    with closing(opened(from_file(write(COUNTER + REFERENCE + "def setup(task): ...\ndef _helper(): ...")))) as world:
        assert [tool.name for tool in world.tools()] == ["add"]


def test_setup_and_check_get_the_task_as_it_was_written(write):
    path = write("""
        from __future__ import annotations
        from dataclasses import dataclass
        from planroute.study.benchmark import Verdict

        @dataclass
        class Box:
            size: int = 0

        box = Box()
        INSTRUCTIONS = "Be brief."
        TASKS = [{"id": "big", "text": "Look.", "type": "reading", "length": 1, "size": 9, "now": lambda: box.size}]

        def look() -> Box:
            return box

        def setup(task):
            box.size = task["size"]

        def check(task, answer):
            return Verdict(answer == "9", {"size": task["now"]()})
    """)
    benchmark = from_file(path)
    assert [(task.id, task.type, task.length) for task in benchmark.tasks()] == [("big", "reading", 1)]
    assert (benchmark.instructions, benchmark.has_reference) == ("Be brief.", False)
    with closing(opened(benchmark)) as world:
        assert (world.verdict("9").success, world.verdict("").scores) == (True, {"size": 9})


def test_search_tries_no_write_unless_the_file_allows_it(write, tmp_path):
    model = script(step("a", "add"))
    (row,) = run_study(write(COUNTER), tmp_path / "out", conditions=["search"], model=model, quiet=True)
    assert (row["success"], row["tool_calls"]) == (True, 1)


def test_a_fork_starts_from_the_calls_so_far(write):
    path = write("""
        import sqlite3
        from planroute import IdempotencyKey

        db = sqlite3.connect(":memory:", check_same_thread=False)
        db.execute("CREATE TABLE notes (text)")
        forkable, tasks = True, ["Write."]

        async def note(text: str, key: IdempotencyKey) -> None:
            db.execute("INSERT INTO notes VALUES (?)", [text])
            if text == "bad":
                raise ValueError("too late")

        def notes() -> list:
            return [text for (text,) in db.execute("SELECT * FROM notes")]

        def check(task, answer): ...
    """)

    def note(world, text):
        create_plan_agent(environment=world).invoke({"plan": {"steps": [step("a", "note", text=text)]}})

    with closing(opened(from_file(path))) as world:
        note(world, "good")
        note(world, "bad")
        with closing(world.fork()) as fork:
            note(fork, "tried")
            assert (call(world, "notes"), call(fork, "notes")) == (["good", "bad"], ["good", "bad", "tried"])


def test_a_fork_does_not_repeat_a_call_that_never_ended(write):
    path = write("""
        import asyncio
        forkable, tasks, begun = True, ["Wait."], []

        async def wait() -> None:
            begun.append(1)
            await asyncio.sleep(10)

        def check(task, answer):
            return bool(begun)
    """)
    with closing(opened(from_file(path))) as world:
        create_plan_agent(environment=world, limits=Limits(max_late_seconds=0)).invoke(
            {"plan": {"steps": [{**step("a", "wait"), "timeout_s": 0.1}]}}
        )
        with closing(world.fork()) as fork:
            assert not fork.verdict("").success


def test_the_tools_act_on_an_environment_that_setup_makes(write):
    path = write("""
        from planroute import Shop

        class Refunds(Shop):
            def __len__(self):
                return len(self.query("SELECT * FROM refunds"))

        environment, tasks = Refunds(), ["Refund order 7077."]

        def setup(task):
            global environment
            environment = Refunds()

        def check(task, answer):
            return len(environment) == 1
    """)
    with closing(opened(from_file(path))) as world:
        call(world, "refund_order", order_id=7077)
        assert world.verdict("").success


def test_an_environment_forks_by_itself(write):
    path = write("""
        from planroute import Shop
        environment, tasks = Shop(), ["Refund order 7077."]
        def check(task, answer):
            return len(environment.query("SELECT * FROM refunds")) == 1
    """)
    with closing(opened(from_file(path))) as world:
        with closing(world.fork()) as fork:
            call(fork, "refund_order", order_id=7077)
        assert not world.verdict("").success
        call(world, "refund_order", order_id=7077)
        assert world.verdict("").success


@pytest.mark.slow
def test_a_worker_needs_neither_the_file_nor_the_notebook(write):
    files = write(TOOL, "kit.py"), write("import kit\ntools, count = [kit.add], kit.count\n" + TASKS + CHECK)
    define = cell(TOOL + CHECK + "def define():\n    return {'tasks': ['Add.'], 'tools': [add], 'check': check}")
    sent = pickle.dumps([from_file(files[1]), from_function(define["define"])])
    for file in files:
        file.unlink()
    worker = """
        import pickle, sys
        for benchmark in pickle.load(sys.stdin.buffer):
            world = benchmark.open(benchmark.tasks()[0], 7)
            print(world.tools()[0].invoke({}), world.verdict("").success)
    """
    said = subprocess.check_output([sys.executable, "-c", dedent(worker)], input=sent, timeout=120)
    assert said.split() == [b"1", b"True"] * 2


def test_the_settings_follow_the_source_but_not_how_or_where_it_is_saved(write):
    text = "import kit\n" + COUNTER
    write("", "kit.py")
    before = from_file(write(text)).settings()
    write("", "other.py").write_text(text, "utf-8-sig", newline="\r\n")
    assert from_file(write("").with_name("other.py")).settings() == before
    assert from_file(write(text.replace("== 1", "== 2"))).settings() != before
    write("changed = True", "kit.py")
    assert from_file(write(text)).settings() != before


NOTEBOOK = """
    from planroute import read_only
    count = []
    def define():
        def add() -> int:
            count.append(1)
            return len(count)
        @read_only
        def look() -> int:
            return len(count)
        def check(task, answer):
            return len(count) == 1
        tasks, forkable = ["Add one."] * 3, True
        return locals()
"""


def test_a_notebooks_variables_are_copied_for_each_episode(tmp_path):
    names = cell(NOTEBOOK)
    model = script(step("a", "add"), step("b", "look"))
    rows = run_study(from_function(names["define"]), tmp_path, conditions="predefined,search", model=model, quiet=True)
    assert ([row["success"] for row in rows], names["count"]) == ([True] * 6, [])


SEEN = []


def test_a_modules_variables_are_copied_too():
    def define():
        def see() -> int:
            SEEN.append(1)
            return len(SEEN)

        return {"tasks": ["See."], "tools": [see], "check": lambda task, answer: True}

    benchmark = from_function(define)
    assert ([call(opened(benchmark), "see") for _ in range(2)], SEEN) == ([1, 1], [])


def test_a_functions_settings_follow_its_code_and_not_its_place():
    first, moved, changed = (
        from_function(cell(text)["define"]).settings()
        for text in (NOTEBOOK, "\n\n" + NOTEBOOK, NOTEBOOK.replace("== 1", "== 2"))
    )
    assert first == moved != changed


def test_a_faulty_function_says_why():
    lock = threading.Lock()
    for define, cause in [({}, "Pass the function"), (lambda: None, "must return"), (lambda: lock, "Create it inside")]:
        with pytest.raises(SetupError, match=cause):
            from_function(define)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (TOOL + CHECK, "no `tasks`"),
        (TOOL + TASKS, "no `check`"),
        (TASKS + CHECK, "no tools"),
        (COUNTER.replace("tasks", "taks"), "Is `taks` meant to be `tasks`?"),
        (COUNTER.replace("check", "checker"), "Is `checker` meant to be `check`?"),
        (COUNTER + REFERENCE.replace("reference", "refrence"), "Is `refrence` meant to be `reference`?"),
        (COUNTER + "def set_up(task): ...", "`set_up` meant to be `setup`"),
        (COUNTER + "forkible = True", "`forkible` meant to be `forkable`"),
        (COUNTER + "forkable = 'no'", "must be True or False"),
        (COUNTER + "tools = add", "`tools` must be a list"),
        (COUNTER + "tools = [3]", "3 is not a tool"),
        (COUNTER + "tools = [add, add]", "Two tools are named"),
        (COUNTER + "tasks = 'Add.'", "`tasks` must be a list"),
        (COUNTER + "tasks = []", "is empty"),
        (COUNTER + "tasks = ['Add.', {'txt': 'Add.'}]", "task 2 must be text"),
        (COUNTER + "tasks = [{'Text': 'Add.'}]", "`Text` meant to be `text`"),
        (COUNTER + "tasks = [{'text': 'Add.', 'length': 'long'}]", "whole number"),
        (COUNTER + "tasks = [{'id': 2, 'text': 'Add.'}, 'Add.']", "two tasks have the id '2'"),
        (COUNTER + "import uuid\ntasks = [uuid.uuid4().hex]", "other tasks each time"),
        (COUNTER.replace("task, answer", "answer"), "def check(task, answer)"),
        (COUNTER + "def setup(task): task.size", "'str' object has no attribute 'size'"),
        ("\n1 / 0", "division by zero (mine.py, line 2)"),
        ("def f(:", "(mine.py, line 1)"),
    ],
    ids=lambda value: "" if "\n" in value else value,
)
def test_a_faulty_file_says_why(write, text, cause):
    with pytest.raises(SetupError) as caught:
        from_file(write(text))
    assert cause in str(caught.value)


def test_a_tool_whose_name_is_a_near_miss_can_be_kept(write):
    with closing(opened(from_file(write(COUNTER + "def preference(): ...\nreference = None")))) as world:
        assert [tool.name for tool in world.tools()] == ["add", "preference"]


def test_a_checker_that_returns_nothing_stops_the_study(write, tmp_path):
    with pytest.raises(SetupError, match="must return True, False or a Verdict, not None"):
        run_study(write(COUNTER.replace("return len(count) ==", "")), tmp_path / "out", conditions=["idle"], quiet=True)
