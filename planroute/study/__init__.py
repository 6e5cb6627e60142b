"""Environments to run the agent in."""
