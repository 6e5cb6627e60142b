"""Plans written in Python. A program is parsed, checked whole, and rewritten so that each call reaches the gate.

`compiler.py` is the way in, and reads as the list of the passes.
"""
