"""What a running turn needs and no checkpoint holds: its budget, its threads, its hooks into LangGraph."""
