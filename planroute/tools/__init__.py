"""Tools, what a plan may say about them, and the gate that every call passes."""
