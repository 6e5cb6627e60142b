"""Wiring only: the top graph, and one file a mode."""
