"""Everyday Python gives the same result in a plan as in CPython, and makes the same calls."""

import random
import textwrap
from collections import Counter

import pytest

from planroute import ScriptedModel, create_plan_agent, read_only


class ToolError(Exception):
    pass


def world():
    log = []

    def get(n):
        """Read a record."""
        log.append(("get", n))
        return {"id": n, "total": n * 7 % 5 + 0.5, "late": n % 2 == 0, "tags": ["a", "b", "c"][: n % 3 + 1]}

    def pay(n):
        """Pay. Multiples of 7 are declined."""
        log.append(("pay", n))
        if n and n % 7 == 0:
            raise ToolError("declined")
        return n % 3

    return log, get, pay


def in_cpython(source):
    log, get, pay = world()
    names = {"get": get, "pay": pay, "ToolError": ToolError}
    try:
        exec(source, names)
    except Exception:
        return None, log
    return repr(names["out"]), log


def in_a_plan(source):
    log, get, pay = world()
    out = create_plan_agent(ScriptedModel({}), [read_only(get), pay]).invoke({"plan": f"{source}\nreply(repr(out))"})
    assert out["status"] != "invalid", out["error"]
    return (out["answer"] if out["status"] == "completed" else None), log, out["error"]


def between_writes(log):
    """Reads may overlap, so only their place among the writes is compared."""
    parts = [Counter()]
    for call in log:
        if call[0] == "pay":
            parts += [call, Counter()]
        else:
            parts[-1][call] += 1
    return parts


def check(source):
    (wanted, wanted_log), (got, log, error) = in_cpython(source), in_a_plan(source)
    assert got == wanted, (source, error)
    assert between_writes(log) == between_writes(wanted_log), source
    return wanted


EVERYDAY = """
out = any(pay(c) for c in [3, 1, 2])
---
out = all(pay(c) for c in [1, 3, 2])
---
out = next(get(n) for n in range(1, 9) if get(n)["late"])
---
out = next((n for n in [] if pay(n)), "none")
---
out = next(row["x"] for row in [{"x": 1}, {}])
---
import itertools
squares = (n * n for n in itertools.count())
out = next(squares), list(itertools.islice(squares, 3))
---
out = any(pay(a + b) == 2 for a in [0, 3] for b in [1, 2, 3])
---
if any((found := get(n))["late"] for n in [1, 2, 3]):
    out = found
---
out = [o["id"] for n in range(5) if (o := get(n))["late"]]
---
last = [(o := get(n))["id"] for n in range(3)]
out = o
---
d = {"a": 2, "b": 1}
out = min(d, key=d.get), sorted(["b", "A"], key=str.lower), list(map(str.strip, [" x "]))
---
out = max([1, 2, 3], key=lambda n: get(n)["total"]), sorted([3, 1, 2], key=lambda n: get(n)["total"], reverse=True)
---
ids = alias = [3, 1, 2]
ids.sort(key=lambda n: get(n)["total"])
out = alias, min([], key=lambda n: get(n)["id"], default=0)
---
out = list(map(get, [1, 2])), list(filter(lambda n: pay(n), [3, 4]))
---
out = {n: get(n)["tags"] for n in range(3)}, sorted({tag for n in range(3) for tag in get(n)["tags"]})
---
out = [[get(a * b)["id"] for b in range(a)] for a in range(4)], [get(a + b) for a in [1, 2] for b in [10, 20]]
---
x = [1, 2]
out = [get(x)["id"] for x in x], any(x for x in x), x
---
out = [next(b for b in range(9) if get(b)["id"] > a) for a in range(3)]
---
def settle(n, times=2):
    return [pay(n + i) for i in range(times)]
def twice(n):
    return settle(n) + settle(n, times=1)
out = [twice(n) for n in (1, 4)]
---
def walk(n):
    return 0 if n == 0 else pay(n) + walk(n - 1)
out = walk(4)
---
total = 0
def add(n):
    global total
    total += get(n)["total"]
for n in range(3):
    add(n)
out = total
---
total_of = lambda n: get(n)["total"]
out = sum(total_of(n) for n in range(4))
---
a = get(1)
def bigger():
    return get(a["id"] + 1)
a = get(5)
b = bigger()
out = b
---
a = get(1)
b = get(a["id"] + 1)
a = get(b["id"] + 1)
c = get(9)
out = a, b, c, [get(1), get(2)], {"x": get(3), "y": get(4)}
---
out = []
for n in (6, 7, 8):
    try:
        out.append(pay(n))
    except ToolError:
        continue
    else:
        out.append("ok")
    finally:
        out.append("|")
---
n = 0
while pay(n := n + 1):
    if n > 9:
        break
else:
    out = n
---
queue, out = [1], []
for n in queue:
    out.append(pay(n))
    if n < 4:
        queue.append(n + 1)
---
rows = [get(1)]
same = rows[0]
same["id"] = 9
del same["tags"]
out = rows
---
items = [1, 2, 3, 4]
del items[0], items[1:]
out = items
---
sum = sum(get(n)["total"] for n in [1, 2])
list, format, enumerate = [sum], "csv", 1
out = [f"{get(n)['total']:>6.2f} {format!r}" for n in [1, 2]], list
---
from datetime import date, datetime, timedelta
start = datetime.strptime("2024-02-28 10:00", "%Y-%m-%d %H:%M")
out = str(start + timedelta(hours=1.5)), str(timedelta(days=1) * 0.25), date(2021, 1, 3).isocalendar()[1]
out = out, isinstance(timedelta(1), timedelta), str(timedelta(minutes=-0.5))
---
import calendar, heapq, re, string
from collections import Counter, OrderedDict, defaultdict
from operator import itemgetter
groups = defaultdict(list)
for row in map(dict, [{"k": 1}, {"k": 1}]):
    groups[row["k"]].append(row)
out = (calendar.monthrange(2024, 2)[1], heapq.nlargest(1, [(1, 2), (2, 1)], key=itemgetter(1)), string.digits,
       re.sub(r"\\d", lambda m: str(int(m.group()) + 1), "a1b2"), Counter("aab").most_common(1), dict(groups),
       list(OrderedDict(a=1)))
---
import csv, io
text = io.StringIO()
csv.writer(text).writerows([["a", "b,c"], [1, 2]])
out = text.getvalue(), list(csv.DictReader(io.StringIO(text.getvalue())))
---
match get(2):
    case {"late": True, "id": n}:
        out = pay(n)
    case _:
        out = None
---
out = pay(3) and pay(1), pay(3) or pay(2), pay(1) if get(1)["late"] else pay(4), pay(1) < pay(3) < pay(5)
---
out = get(**{"n": 1}), pay(*[2]), next(zip([1], [2])), next(reversed([1, 2]))
---
try:
    raise ValueError(get(1)["id"])
except ValueError as error:
    out = str(error)
""".strip().split("\n---\n")


@pytest.mark.parametrize("source", EVERYDAY, ids=range(len(EVERYDAY)))
def test_everyday_python(source):
    assert check(source) is not None


class Programs:
    """Random programs over integers. Reads never fail, as a failed one may have neighbours in flight."""

    def __init__(self, seed):
        self.dice, self.helpers = random.Random(seed), []

    def number(self, names, depth):
        pick, v = self.dice.choice, f"v{depth}"
        if depth == 0:
            return pick([*names, str(self.dice.randrange(9))])

        def n():
            return self.number(names, depth - 1)

        def inner():
            return self.number([*names, v], depth - 1)

        def loop():
            return f"for {v} in range({n()} % 4)" + pick(["", f" if {inner()} % 2"])

        return pick(
            [
                lambda: f"get({n()})['id']",
                lambda: f"get({n()})['id']",
                lambda: f"pay({n()})",
                lambda: f"({n()} {pick(['+', '-', 'and', 'or'])} {n()})",
                lambda: f"({n()} if {n()} else {n()})",
                lambda: f"sum([{inner()} {loop()}])",
                lambda: f"sum({inner()} {loop()})",
                lambda: f"len({{{inner()}: {inner()} {loop()}}})",
                lambda: f"int({pick(['any', 'all'])}({inner()} {loop()}))",
                lambda: f"next(({inner()} {loop()}), {n()})",
                lambda: f"max([{n()}, {n()}], key=lambda {v}: {inner()})",
                lambda: f"{pick(self.helpers or ['abs'])}({n()})",
            ]
        )()

    def block(self, names, depth):
        return "\n".join(self.statement(names, depth) for _ in range(self.dice.randint(1, 3)))

    def statement(self, names, depth):
        def n():
            return self.number(names, self.dice.randint(1, 3))

        def body(*more):
            return textwrap.indent(self.block([*names, *more], depth - 1), "    ")

        simple = [lambda: f"{self.dice.choice('ab')} = {n()}", lambda: f"log.append({n()})"]
        nested = [
            lambda: f"if {n()}:\n{body()}\nelse:\n{body()}",
            lambda: f"for i{depth} in range({n()} % 3):\n{body(f'i{depth}')}",
            lambda: f"w{depth} = 0\nwhile w{depth} < {n()} % 3:\n    w{depth} += 1\n{body()}",
            lambda: f"try:\n{body()}\nexcept ToolError:\n{body()}",
        ]
        return self.dice.choice(simple + nested * bool(depth))()

    def program(self):
        lines = ["a, b, log = 1, 2, []"]
        for name in ("f", "g"):
            lines.append(f"def {name}(x):\n    return {self.number(['x', 'a'], 2)}")
            self.helpers.append(name)
        return "\n".join([*lines, self.block(["a", "b"], 2), self.block(["a", "b"], 1), "out = a, b, log"])


@pytest.mark.parametrize("seed", range(150))
def test_random_programs(seed):
    check(Programs(seed).program())


def test_a_program_may_have_more_variables_than_one_function_of_the_sandbox_can_capture():
    source = "; ".join([*(f"n{n} = {n}" for n in range(300)), "out = get(n299)"])
    assert in_a_plan(source)[:2] == in_cpython(source)
