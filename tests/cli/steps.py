"""Steps for the tools of bank.py, and a check of what a run printed."""


def pay(to, amount=5, **more):
    return {"id": to, "tool": "pay", "args": {"to": to, "amount": amount}, **more}


def echo(value):
    return {"id": "echo", "tool": "echo", "args": {"value": value}}


def assert_in_order(text, *parts):
    for part in parts:
        assert part in text
        text = text.partition(part)[2]
