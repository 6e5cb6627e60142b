"""Real runs of the agent on the shop, with a scripted model."""

import time

from planroute import ScriptedModel, Shop, create_plan_agent, read_only, tool_call

TASK = "Refund Ann's last order and tell her."
WHO = {"id": "who", "tool": "find_customer", "args": {"name": "Ann"}}
ORDER = {"id": "order", "tool": "latest_order", "args": {"customer_id": "${who.customer_id}"}}
REFUND = {"id": "refund", "tool": "refund_order", "args": {"order_id": "${order.order_id}"}}
TELL = {"id": "tell", "tool": "send_message", "args": {"customer_id": "${who.customer_id}", "text": "Refunded."}}
STEPS = [WHO, ORDER, REFUND, TELL]
FIND = 'ann = find_customer(name="Ann")'
PROGRAM = f"""{FIND}
order = latest_order(customer_id=ann["customer_id"])
assert order["status"] != "refunded"
refund = refund_order(order_id=order["order_id"])
reply(f"Refunded {{refund['amount']}}.")"""
THREAD = {"configurable": {"thread_id": "thread"}}


@read_only
def track_parcel(order_id: int, seconds: float = 0) -> dict[str, str]:
    """Ask the carrier, who breaks its promise for order 7063."""
    time.sleep(seconds)
    return {"state": None if order_id == 7063 else "delivered"}


def send_sms(text: str) -> str:
    """Always fails."""
    raise ConnectionRefusedError("the gateway is down")


def agent(model=None, tools=(), **options):
    return create_plan_agent(
        model or ScriptedModel({}), [track_parcel, send_sms, *tools], environment=Shop(), **options
    )


def supplied(*steps, inputs=None, **options):
    given = {"messages": TASK, "plan": {"steps": [*steps], "answer": "Done."}, "inputs": inputs}
    return agent(**options).invoke(given, THREAD)


def call(id, tool, /, **args):
    return {"id": id, "tool": tool, "args": args}


def by_sms_or_message():
    fallback = {"tool": "send_message", "args": {"customer_id": 317, "text": "Refunded."}}
    return {**call("tell", "send_sms", text="Refunded."), "fallback": fallback}


def worker(**calls):
    """For each step's id, the calls that its worker makes before it says that it is done."""

    def work(request):
        todo = calls[request.step.rpartition("/")[2]][sum(message.type == "tool" for message in request.messages) :]
        return todo[0] if todo else "Done."

    return work


def predefined():
    slow = [call(f"parcel{number}", "track_parcel", order_id=number, seconds=0.05) for number in (7041, 7077)]
    return supplied(WHO, *slow, ORDER, REFUND, by_sms_or_message())


def sequential():
    wrong, stock = call("who", "find_customer", name="Anne"), call("stock", "restock", product="mug", quantity=1)
    revised = {"decision": "revise", "note": "Her name is Ann.", "steps": STEPS}
    model = ScriptedModel(
        plan={"steps": [wrong, ORDER, stock]},
        replan=[revised, {"decision": "finish", "answer": "Done."}],
    )
    return agent(model).invoke({"messages": TASK, "mode": "sequential"})


def hierarchical():
    def goal(id, text, *tools, **more):
        return {"id": id, "goal": text, "tools": [*tools], **more}

    top = [
        goal("facts", "Gather the facts", "find_customer", "track_parcel", split=True),
        goal("refund", "Refund the order", "refund_order", needs=["facts"]),
    ]
    below = [goal("who", "Find Ann", "find_customer"), goal("parcel", "Track the parcel", "track_parcel")]
    work = worker(
        who=[tool_call("find_customer", name="Ann")],
        parcel=[tool_call("track_parcel", order_id=7077, seconds=0.02)],
        refund=[tool_call("refund_order", order_id=7077)],
    )
    model = ScriptedModel(orchestrate=[{"subgoals": top}, {"subgoals": below}], work=work, synthesize="Done.")
    return agent(model).invoke({"messages": TASK, "mode": "hierarchical"})


def search():
    criteria = [{"question": "Is the order refunded?", "critical": True}, {"question": "Is Ann told?"}]
    verdicts = {1: {"met": [True, False], "reason": "Ann hears nothing."}, 2: {"met": [True, True], "reason": "Both."}}
    model = ScriptedModel(
        propose={"approaches": ["Only refund", "Refund, then write to her"]},
        plan=lambda request: {"steps": STEPS[: 2 + request.candidate]},
        rubric={"criteria": criteria},
        judge=lambda request: verdicts[request.candidate],
        reply="Done.",
    )
    return agent(model).invoke({"messages": TASK, "mode": "search"})


def program():
    model = ScriptedModel(plan=PROGRAM.replace("Ann", "Anne"), replan=PROGRAM)
    return agent(model).invoke({"messages": TASK, "mode": "sequential"})


BY_MODE = {run.__name__: run for run in (predefined, sequential, hierarchical, search, program)}
