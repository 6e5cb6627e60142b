"""One file a node. A node reads the journal, records events, and says how it ended."""
