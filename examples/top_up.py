# A program for the shop. In Studio, give its text as "plan", with "inputs": {"products": ["mug"], "level": 100}.
# ruff: noqa: F821
stocks = [check_stock(product) for product in inputs["products"]]  # these reads run side by side
low = [stock for stock in stocks if stock["in_stock"] < inputs["level"]]
for stock in low:
    after = restock(stock["product"], quantity=inputs["level"] - stock["in_stock"])
    assert after["in_stock"] >= inputs["level"], "the stock is still low"
reply(f"Topped up {len(low)} of {len(stocks)} products.")
