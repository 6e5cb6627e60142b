"""For tuning: a repair garage. Typed dicts, and tasks with filters, joins, sums and conditions."""

from typing import Any, Literal

from typing_extensions import TypedDict

from benchmarks.success.facts import Says
from benchmarks.success.records import by_id, by_name
from benchmarks.success.tasks import Built, Task, ToolSet
from planroute import read_only


class Mechanic(TypedDict):
    mechanic_id: int
    name: str
    hourly_rate: int


class Repair(TypedDict):
    repair_id: int
    mechanic_id: int
    summary: str
    hours: float
    sku: str
    status: Literal["waiting", "started", "finished", "cancelled"]
    urgent: bool


class Part(TypedDict):
    sku: str
    name: str
    category: str
    price: int
    in_stock: int
    minimum: int


def table(columns: Any, *rows: tuple[Any, ...]) -> dict[Any, Any]:
    return {row[0]: dict(zip(columns.__annotations__, row, strict=True)) for row in rows}


def build() -> Built:
    mechanics = table(Mechanic, (41, "Rosa Quint", 62), (47, "Dev Anand", 55), (53, "Olle Berg", 71))
    repairs = table(
        Repair,
        (8101, 41, "Clutch slips", 6.5, "CL-20", "finished", False),
        (8114, 41, "Brakes squeal", 2, "BR-11", "waiting", True),
        (8120, 41, "Dim headlight", 0.5, "LI-05", "waiting", False),
        (8133, 47, "Warped disc", 3, "BR-32", "started", True),
        (8142, 47, "Flat battery", 1, "EL-77", "waiting", False),
        (8157, 47, "Clutch judders", 7.5, "CL-20", "waiting", False),
        (8166, 53, "Soft pedal", 4, "BR-11", "finished", False),
        (8171, 53, "No spark", 1.5, "EL-77", "started", True),
    )
    parts = table(
        Part,
        ("BR-11", "Brake pad", "brakes", 38, 26, 10),
        ("BR-32", "Brake disc", "brakes", 94, 3, 6),
        ("CL-20", "Clutch kit", "drive", 315, 2, 1),
        ("EL-77", "Battery", "electrics", 129, 4, 5),
        ("LI-05", "Headlight bulb", "electrics", 17, 44, 20),
    )
    orders: list[tuple[str, int]] = []
    pages: list[tuple[int, str]] = []

    @read_only
    def find_mechanic(name: str) -> Mechanic:
        """Find a mechanic by name."""
        return by_name(mechanics.values(), name, "mechanic")

    @read_only
    def list_repairs(mechanic_id: int) -> list[Repair]:
        """List the repairs that are assigned to a mechanic."""
        by_id(mechanics, mechanic_id, "mechanic")
        return [each for each in repairs.values() if each["mechanic_id"] == mechanic_id]

    @read_only
    def get_part(sku: str) -> Part:
        """Get a part by its SKU."""
        return by_id(parts, sku, "part")

    @read_only
    def list_parts() -> list[Part]:
        """List all parts, with their price, their stock and the least stock that should be kept."""
        return [*parts.values()]

    def order_part(sku: str, quantity: int) -> None:
        """Order units of a part from the wholesaler."""
        by_id(parts, sku, "part")
        orders.append((sku, quantity))

    def set_rate(mechanic_id: int, hourly_rate: int) -> Mechanic:
        """Set a mechanic's hourly rate."""
        by_id(mechanics, mechanic_id, "mechanic")["hourly_rate"] = hourly_rate
        return mechanics[mechanic_id]

    def assign_repair(repair_id: int, mechanic_id: int) -> Repair:
        """Give a repair to another mechanic."""
        by_id(mechanics, mechanic_id, "mechanic")
        by_id(repairs, repair_id, "repair")["mechanic_id"] = mechanic_id
        return repairs[repair_id]

    def cancel_repair(repair_id: int) -> Repair:
        """Cancel a repair."""
        by_id(repairs, repair_id, "repair")["status"] = "cancelled"
        return repairs[repair_id]

    def page_mechanic(mechanic_id: int, text: str) -> None:
        """Send a short message to a mechanic."""
        by_id(mechanics, mechanic_id, "mechanic")
        pages.append((mechanic_id, text))

    reads = [find_mechanic, list_repairs, get_part, list_parts]
    writes = [order_part, set_rate, assign_repair, cancel_repair, page_mechanic]
    return (mechanics, repairs, orders, pages), [*reads, *writes]


def work(t: Any, name: str, **wanted: object) -> list[Any]:
    return [each for each in t.list_repairs(t.find_mechanic(name)["mechanic_id"]) if wanted.items() <= each.items()]


def rate(t: Any, name: str) -> Any:
    return t.find_mechanic(name)["hourly_rate"]


def longest(rows: list[Any]) -> Any:
    return max(rows, key=lambda each: each["hours"])


TASKS = [
    Task("How many of Dev Anand's repairs are still waiting?", lambda t: len(work(t, "Dev Anand", status="waiting"))),
    Task(
        "Add up the hours of Rosa Quint's waiting repairs for me.",
        lambda t: sum(each["hours"] for each in work(t, "Rosa Quint", status="waiting")),
    ),
    Task("Which part is our most expensive?", lambda t: max(t.list_parts(), key=lambda p: p["price"])["name"]),
    Task(
        "What do the parts for all of Olle Berg's repairs cost together?",
        lambda t: sum(t.get_part(each["sku"])["price"] for each in work(t, "Olle Berg")),
    ),
    Task(
        "What is our stock in the brakes category worth, at list price?",
        lambda t: sum(p["price"] * p["in_stock"] for p in t.list_parts() if p["category"] == "brakes"),
    ),
    Task("How much more an hour does Olle Berg cost than Dev Anand?", lambda t: rate(t, "Olle") - rate(t, "Dev")),
    Task(
        "What's the name of the part needed for Rosa Quint's longest repair?",
        lambda t: t.get_part(longest(work(t, "Rosa Quint"))["sku"])["name"],
    ),
    Task("What would 12 units of BR-32 come to?", lambda t: 12 * t.get_part("BR-32")["price"]),
    Task("Dev Anand is getting a raise of 4 an hour. Put it through.", lambda t: t.set_rate(47, rate(t, "Dev") + 4)),
    Task(
        "Order 15 of every part that has dropped below its minimum.",
        lambda t: [t.order_part(p["sku"], 15) for p in t.list_parts() if p["in_stock"] < p["minimum"]],
    ),
    Task(
        "Rosa Quint is off sick. Hand her waiting repairs to Olle Berg.",
        lambda t: [t.assign_repair(each["repair_id"], 53) for each in work(t, "Rosa Quint", status="waiting")],
    ),
    Task(
        "Check EL-77, and if we have fewer than 5 left, order 8.",
        lambda t: [t.order_part("EL-77", 8)] if t.get_part("EL-77")["in_stock"] < 5 else [],
    ),
    Task(
        "Order 30 of BR-11, but only if the stock is under 20. How many do we have?",
        lambda t: t.get_part("BR-11")["in_stock"],
    ),
    Task(
        "Cancel Dev Anand's repairs that would take more than 5 hours.",
        lambda t: [t.cancel_repair(each["repair_id"]) for each in work(t, "Dev Anand") if each["hours"] > 5],
    ),
    Task(
        "Move Olle Berg's urgent repair over to mechanic 41.",
        lambda t: t.assign_repair(work(t, "Olle Berg", urgent=True)[0]["repair_id"], 41),
    ),
    Task(
        "Page Dev Anand with the total hours of all his repairs.",
        lambda t: t.page_mechanic(47, Says(sum(each["hours"] for each in work(t, "Dev Anand")))),
    ),
    Task(
        "Order enough of BR-32 to bring the stock up to 20.",
        lambda t: t.order_part("BR-32", 20 - t.get_part("BR-32")["in_stock"]),
    ),
    Task(
        "We need 6 of the Clutch kit. Please order them.",
        lambda t: [t.order_part(p["sku"], 6) for p in t.list_parts() if p["name"] == "Clutch kit"],
    ),
]
WRITES = {
    "order_part": ["ordered"],
    "set_rate": ["set", "raised", "updated"],
    "assign_repair": ["assigned", "reassigned", "moved", "handed"],
    "cancel_repair": ["cancelled", "canceled"],
    "page_mechanic": ["paged", "sent"],
}
TOOLSET = ToolSet("garage", build, WRITES, TASKS, others=range(1, len(TASKS) + 1))
