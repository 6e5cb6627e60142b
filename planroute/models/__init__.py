"""Asking a model for a typed value, the prompts, the embedded model, and a scripted one for tests."""
