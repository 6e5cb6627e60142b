"""For tuning. Subscription billing, with typed dicts and prefixed string ids."""

from typing import Any, Literal

from typing_extensions import TypedDict

from benchmarks.success.facts import Says
from benchmarks.success.records import by_id, by_name
from benchmarks.success.tasks import Built, Task, ToolSet
from planroute import read_only


class Customer(TypedDict):
    id: str
    name: str
    billing_email: str
    subscription_id: str


class Subscription(TypedDict):
    id: str
    customer_id: str
    plan_id: str
    seats: int


class Plan(TypedDict):
    id: str
    name: str
    price_per_seat: int
    max_seats: int
    storage_gb: int


class Invoice(TypedDict):
    id: str
    customer_id: str
    month: str
    total: int
    status: Literal["open", "paid", "void"]


class Credit(TypedDict):
    customer_id: str
    amount: float
    reason: str


def build() -> Built:
    customers = [
        Customer(id="cus_8hq2", name="Brightwell Dental", billing_email="ap@bwd.example", subscription_id="sub_31kd"),
        Customer(id="cus_4mz7", name="Okafor Legal", billing_email="finance@okl.example", subscription_id="sub_76tw"),
        Customer(id="cus_9rb5", name="Tern Studio", billing_email="mira@tern.example", subscription_id="sub_52np"),
        Customer(id="cus_2xv6", name="Halden Foods", billing_email="bills@halden.example", subscription_id="sub_94gc"),
    ]
    subscriptions = [
        Subscription(id="sub_31kd", customer_id="cus_8hq2", plan_id="plan_m4", seats=14),
        Subscription(id="sub_76tw", customer_id="cus_4mz7", plan_id="plan_m4", seats=37),
        Subscription(id="sub_52np", customer_id="cus_9rb5", plan_id="plan_k7", seats=6),
        Subscription(id="sub_94gc", customer_id="cus_2xv6", plan_id="plan_w9", seats=83),
    ]
    plans = [
        Plan(id="plan_k7", name="Starter", price_per_seat=11, max_seats=15, storage_gb=40),
        Plan(id="plan_m4", name="Growth", price_per_seat=19, max_seats=60, storage_gb=350),
        Plan(id="plan_w9", name="Premier", price_per_seat=32, max_seats=240, storage_gb=900),
    ]
    invoices = [
        Invoice(id="inv_5807", customer_id="cus_8hq2", month="2026-04", total=266, status="open"),
        Invoice(id="inv_5812", customer_id="cus_4mz7", month="2026-04", total=703, status="paid"),
        Invoice(id="inv_5826", customer_id="cus_9rb5", month="2026-04", total=66, status="open"),
        Invoice(id="inv_5839", customer_id="cus_2xv6", month="2026-04", total=2656, status="open"),
        Invoice(id="inv_5614", customer_id="cus_8hq2", month="2026-03", total=228, status="paid"),
        Invoice(id="inv_5633", customer_id="cus_4mz7", month="2026-03", total=665, status="open"),
        Invoice(id="inv_5648", customer_id="cus_9rb5", month="2026-03", total=55, status="paid"),
        Invoice(id="inv_5671", customer_id="cus_2xv6", month="2026-03", total=2528, status="paid"),
    ]
    credits: list[Credit] = []

    def fetch(rows: list[Any], key: str, kind: str) -> Any:
        return by_id({row["id"]: row for row in rows}, key, kind)

    @read_only
    def find_customer(name: str) -> Customer:
        """Find a customer by company name."""
        return by_name(customers, name, "customer")

    @read_only
    def get_customer(customer_id: str) -> Customer:
        """Retrieve a customer by id."""
        return fetch(customers, customer_id, "customer")

    @read_only
    def get_subscription(subscription_id: str) -> Subscription:
        """Retrieve a subscription: whose it is, its plan and its number of seats."""
        return fetch(subscriptions, subscription_id, "subscription")

    @read_only
    def list_plans() -> list[Plan]:
        """List all plans with their limits. Prices are in dollars a month."""
        return plans

    @read_only
    def list_invoices(customer_id: str) -> list[Invoice]:
        """List a customer's invoices, newest first. Totals are in dollars."""
        fetch(customers, customer_id, "customer")
        return [invoice for invoice in invoices if invoice["customer_id"] == customer_id]

    def set_seats(subscription_id: str, seats: int) -> Subscription:
        """Set the total number of seats on a subscription, within its plan's limit."""
        held = fetch(subscriptions, subscription_id, "subscription")
        limit = fetch(plans, held["plan_id"], "plan")["max_seats"]
        if not 1 <= seats <= limit:
            raise ValueError(f"This subscription's plan allows 1 to {limit} seats.")
        held["seats"] = seats
        return held

    def change_plan(subscription_id: str, plan_id: str) -> Subscription:
        """Move a subscription to another plan. It keeps its seats."""
        held = fetch(subscriptions, subscription_id, "subscription")
        if held["seats"] > fetch(plans, plan_id, "plan")["max_seats"]:
            raise ValueError(f"That plan does not allow the subscription's {held['seats']} seats.")
        held["plan_id"] = plan_id
        return held

    def void_invoice(invoice_id: str) -> Invoice:
        """Void an open invoice, so that it is no longer owed."""
        invoice = fetch(invoices, invoice_id, "invoice")
        if invoice["status"] != "open":
            raise ValueError(f"Only an open invoice can be voided, and this one is {invoice['status']}.")
        invoice["status"] = "void"
        return invoice

    def issue_credit(customer_id: str, amount: float, reason: str) -> Credit:
        """Credit a customer's account with an amount in dollars."""
        fetch(customers, customer_id, "customer")
        if amount <= 0:
            raise ValueError("The amount must be above 0.")
        credits.append(Credit(customer_id=customer_id, amount=amount, reason=reason))
        return credits[-1]

    reads = [find_customer, get_customer, get_subscription, list_plans, list_invoices]
    return (subscriptions, invoices, credits), [*reads, set_seats, change_plan, void_invoice, issue_credit]


def one(rows: list[Any], **wanted: object) -> Any:
    (row,) = [row for row in rows if wanted.items() <= row.items()]
    return row


def subscription(t: Any, company: str) -> Any:
    return t.get_subscription(t.find_customer(company)["subscription_id"])


def invoice(t: Any, company: str, **wanted: object) -> Any:
    return one(t.list_invoices(t.find_customer(company)["id"]), **wanted)


def plan(t: Any, held: Subscription) -> Any:
    return one(t.list_plans(), id=held["plan_id"])


def add_seats(t: Any) -> None:
    held = subscription(t, "Okafor Legal")
    t.set_seats(held["id"], held["seats"] + 5)


def fill_plan(t: Any) -> None:
    held = subscription(t, "Tern Studio")
    t.set_seats(held["id"], plan(t, held)["max_seats"])


def credit_one_seat(t: Any) -> None:
    held = subscription(t, "Halden Foods")
    t.issue_credit(held["customer_id"], plan(t, held)["price_per_seat"], Says("duplicate"))


def seats_of_both(t: Any) -> int:
    return sum(subscription(t, company)["seats"] for company in ("Brightwell Dental", "Okafor Legal"))


TASKS = [
    Task("Which address do Halden Foods' bills go to?", lambda t: t.find_customer("Halden Foods")["billing_email"]),
    Task("What do we charge per seat on Growth?", lambda t: one(t.list_plans(), name="Growth")["price_per_seat"]),
    Task("Need the seat count for sub_94gc, please.", lambda t: t.get_subscription("sub_94gc")["seats"]),
    Task("inv_5826 went out by mistake. Void it.", lambda t: t.void_invoice("inv_5826")),
    Task("Bring sub_31kd down to 10 seats.", lambda t: t.set_seats("sub_31kd", 10)),
    Task(
        "Which company does sub_76tw belong to?",
        lambda t: t.get_customer(t.get_subscription("sub_76tw")["customer_id"])["name"],
    ),
    Task(
        "How much did we bill Brightwell Dental for March 2026?",
        lambda t: invoice(t, "Brightwell Dental", month="2026-03")["total"],
    ),
    Task(
        "Give Tern Studio a $25 credit, and put 'outage' as the reason.",
        lambda t: t.issue_credit(t.find_customer("Tern Studio")["id"], 25, Says("outage")),
    ),
    Task(
        "Can you upgrade sub_76tw to Premier?",
        lambda t: t.change_plan("sub_76tw", one(t.list_plans(), name="Premier")["id"]),
    ),
    Task("How many seats has Okafor Legal got with us?", lambda t: subscription(t, "Okafor Legal")["seats"]),
    Task(
        "Brightwell Dental is asking how many GB of storage their plan comes with. What do I tell them?",
        lambda t: plan(t, subscription(t, "Brightwell Dental"))["storage_gb"],
    ),
    Task(
        "I have a call with Halden Foods shortly. What's the name of the plan they're on?",
        lambda t: plan(t, subscription(t, "Halden Foods"))["name"],
    ),
    Task("Okafor Legal has new hires starting and wants 5 more seats. Please add them.", add_seats),
    Task(
        "We agreed to drop the invoice that Okafor Legal still hasn't paid, so go ahead and void it.",
        lambda t: t.void_invoice(invoice(t, "Okafor Legal", status="open")["id"]),
    ),
    Task(
        "Tern Studio has signed off on the Growth plan. Switch them over.",
        lambda t: t.change_plan(
            t.find_customer("Tern Studio")["subscription_id"], one(t.list_plans(), name="Growth")["id"]
        ),
    ),
    Task("Brightwell Dental and Okafor Legal want a joint quote. How many seats do they have in total?", seats_of_both),
    Task(
        "What do the open invoices of Tern Studio and Halden Foods come to, all together?",
        lambda t: sum(invoice(t, company, status="open")["total"] for company in ("Tern Studio", "Halden Foods")),
    ),
    Task(
        "How many more seats does Halden Foods have than Tern Studio?",
        lambda t: subscription(t, "Halden Foods")["seats"] - subscription(t, "Tern Studio")["seats"],
    ),
    Task("Tern Studio wants as many seats as their current plan allows. Set that up for them.", fill_plan),
    Task(
        "Halden Foods paid for one seat twice. Credit them a month of one seat at their plan's price, "
        "with the reason 'duplicate seat'.",
        credit_one_seat,
    ),
]
WRITES = {
    "set_seats": ["set", "added", "increased", "raised", "reduced", "lowered", "updated"],
    "change_plan": ["upgraded", "switched", "moved", "changed"],
    "void_invoice": ["voided", "cancelled", "canceled"],
    "issue_credit": ["credited", "issued", "applied"],
}
TOOLSET = ToolSet("d", build, WRITES, TASKS, others={2, 7, 9, *range(11, 21)})
