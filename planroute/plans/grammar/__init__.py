"""The grammars under which a small model writes plans."""
