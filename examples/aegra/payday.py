# A program for the agent in payments.py. Send its text as "plan", with "inputs": {"owed": {"Ann": [5, 7]}}.
# ruff: noqa: F821
paid = []
for name, amounts in inputs["owed"].items():
    for amount in amounts:
        pay(to=name, amount=amount)
        paid.append(amount)
reply(f"Paid {sum(paid)} in all.")
