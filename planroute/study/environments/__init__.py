"""Worlds with tools that an agent can be tried on."""
