"""Asking a model for plans and replies, and turning what it says into checked plans."""
