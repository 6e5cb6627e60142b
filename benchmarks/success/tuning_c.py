"""For tuning. Plain dicts, whose fields only the docstrings name."""

from typing import Any

from benchmarks.success.facts import Says
from benchmarks.success.records import by_id, by_name
from benchmarks.success.tasks import Built, Task, ToolSet
from planroute import read_only

Record = dict[str, Any]


def build() -> Built:
    tenants: list[Record] = [
        {"name": "Nadia Farouk", "email": "nfarouk@example.com", "lease_id": 4107},
        {"name": "George Pell", "email": "gpell@example.org", "lease_id": 4122},
        {"name": "Yuki Sato", "email": "ysato@example.net", "lease_id": 4139},
        {"name": "Dominic Ash", "email": "dash@example.com", "lease_id": 4156},
    ]
    leases: dict[int, Record] = {
        4107: {"lease_id": 4107, "unit_id": 612, "monthly_rent": 1250, "deposit": 1875, "balance_due": 340},
        4122: {"lease_id": 4122, "unit_id": 635, "monthly_rent": 980, "deposit": 1470, "balance_due": 1165},
        4139: {"lease_id": 4139, "unit_id": 648, "monthly_rent": 1420, "deposit": 2130, "balance_due": 715},
        4156: {"lease_id": 4156, "unit_id": 671, "monthly_rent": 1090, "deposit": 1635, "balance_due": 2260},
    }
    units: dict[int, Record] = {
        612: {"unit_id": 612, "building_id": 81, "area_m2": 64, "parking_space": "P17"},
        635: {"unit_id": 635, "building_id": 85, "area_m2": 47, "parking_space": "P42"},
        648: {"unit_id": 648, "building_id": 89, "area_m2": 78, "parking_space": "P23"},
        671: {"unit_id": 671, "building_id": 85, "area_m2": 56, "parking_space": "P38"},
    }
    buildings: dict[int, Record] = {
        81: {"building_id": 81, "name": "Linden Court", "caretaker": "Sam Ortega", "year_built": 1962},
        85: {"building_id": 85, "name": "Quayside House", "caretaker": "Irene Novak", "year_built": 1988},
        89: {"building_id": 89, "name": "Maple Terrace", "caretaker": "Bashir Khan", "year_built": 2004},
    }
    repairs: list[Record] = []
    notices: list[Record] = []

    @read_only
    def find_tenant(name: str) -> Record:
        """Find a tenant by name. Returns name, email and lease_id."""
        return by_name(tenants, name, "tenant")

    @read_only
    def get_lease(lease_id: int) -> Record:
        """Get a lease. Returns lease_id, unit_id, monthly_rent, deposit and balance_due."""
        return by_id(leases, lease_id, "lease")

    @read_only
    def get_unit(unit_id: int) -> Record:
        """Get a unit (an apartment). Returns unit_id, building_id, area_m2 and parking_space."""
        return by_id(units, unit_id, "unit")

    @read_only
    def get_building(building_id: int) -> Record:
        """Get a building. Returns building_id, name, caretaker and year_built."""
        return by_id(buildings, building_id, "building")

    def record_payment(lease_id: int, amount: float) -> Record:
        """Record a payment against a lease. Returns lease_id, amount and the new balance_due."""
        lease = by_id(leases, lease_id, "lease")
        if not 0 < amount <= lease["balance_due"]:
            raise ValueError(f"The amount must be above 0 and at most the balance due, {lease['balance_due']}.")
        lease["balance_due"] -= amount
        return {"lease_id": lease_id, "amount": amount, "balance_due": lease["balance_due"]}

    def request_repair(unit_id: int, problem: str) -> Record:
        """Open a repair request for a unit. Returns request_id, unit_id and problem."""
        by_id(units, unit_id, "unit")
        repairs.append({"request_id": 7731 + len(repairs), "unit_id": unit_id, "problem": problem})
        return repairs[-1]

    def post_notice(building_id: int, text: str) -> Record:
        """Post a notice for all residents of a building. Returns building_id and text."""
        by_id(buildings, building_id, "building")
        notices.append({"building_id": building_id, "text": text})
        return notices[-1]

    tools = [find_tenant, get_lease, get_unit, get_building, record_payment, request_repair, post_notice]
    return (leases, repairs, notices), tools


def lease(t: Any, tenant: str) -> Any:
    return t.get_lease(t.find_tenant(tenant)["lease_id"])


def unit(t: Any, tenant: str) -> Any:
    return t.get_unit(lease(t, tenant)["unit_id"])


def building(t: Any, tenant: str) -> Any:
    return t.get_building(unit(t, tenant)["building_id"])


def pay_in_full(t: Any) -> None:
    held = lease(t, "Yuki Sato")
    t.record_payment(held["lease_id"], held["balance_due"])


TASKS = [
    Task("Do we have an email address for George Pell? What is it?", lambda t: t.find_tenant("George Pell")["email"]),
    Task("How much is the deposit on lease 4139?", lambda t: t.get_lease(4139)["deposit"]),
    Task("Who's the caretaker of building 81?", lambda t: t.get_building(81)["caretaker"]),
    Task("A payment of 500 came in for lease 4156. Please record it.", lambda t: t.record_payment(4156, 500)),
    Task(
        "Open a repair request for unit 648: the dishwasher won't drain.",
        lambda t: t.request_repair(648, Says("dishwasher")),
    ),
    Task("What rent does Nadia Farouk pay each month?", lambda t: lease(t, "Nadia Farouk")["monthly_rent"]),
    Task(
        "What is the name of the building that unit 671 is in?",
        lambda t: t.get_building(t.get_unit(671)["building_id"])["name"],
    ),
    Task(
        "Look up the parking space that goes with lease 4122.",
        lambda t: t.get_unit(t.get_lease(4122)["unit_id"])["parking_space"],
    ),
    Task(
        "George Pell just paid 400. Record that and tell me what he still owes.",
        lambda t: t.record_payment(t.find_tenant("George Pell")["lease_id"], 400)["balance_due"],
    ),
    Task(
        "Put up a notice in the building of unit 612 saying that the elevator is out of service on Friday.",
        lambda t: t.post_notice(t.get_unit(612)["building_id"], Says("elevator", "Friday")),
    ),
    Task("How big is Dominic Ash's apartment, in square metres?", lambda t: unit(t, "Dominic Ash")["area_m2"]),
    Task(
        "For the insurance form on lease 4107, I need the year in which the building was built.",
        lambda t: t.get_building(t.get_unit(t.get_lease(4107)["unit_id"])["building_id"])["year_built"],
    ),
    Task(
        "Nadia Farouk says the radiator in her bedroom is cold. Get a repair request in.",
        lambda t: t.request_repair(lease(t, "Nadia Farouk")["unit_id"], Says("radiator")),
    ),
    Task("Yuki Sato has paid off her whole outstanding balance. Record the payment.", pay_in_full),
    Task(
        "Report a cracked window in George Pell's apartment for repair, and let me have the request number.",
        lambda t: t.request_repair(lease(t, "George Pell")["unit_id"], Says("window"))["request_id"],
    ),
    Task("Who is the caretaker where Yuki Sato lives?", lambda t: building(t, "Yuki Sato")["caretaker"]),
    Task("What's Nadia Farouk's building called?", lambda t: building(t, "Nadia Farouk")["name"]),
    Task(
        "Dominic Ash wants to know what year his building dates from. Can you check?",
        lambda t: building(t, "Dominic Ash")["year_built"],
    ),
    Task(
        "Post a notice in George Pell's building that the water will be off on Tuesday.",
        lambda t: t.post_notice(unit(t, "George Pell")["building_id"], Says("water", "Tuesday")),
    ),
    Task(
        "Everyone in Yuki Sato's building should know that the garage is closed on Monday. Post a notice.",
        lambda t: t.post_notice(unit(t, "Yuki Sato")["building_id"], Says("garage", "Monday")),
    ),
]
WRITES = {
    "record_payment": ["recorded", "credited", "applied"],
    "request_repair": ["opened", "submitted", "reported", "requested", "created", "filed"],
    "post_notice": ["posted", "put up"],
}
TOOLSET = ToolSet("c", build, WRITES, TASKS)
