"""Plain data: plans, ledger events, graph state and limits."""
