"""Environments to run the agent in, the results of studies, and routers that are fitted to them."""
