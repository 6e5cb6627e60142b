"""The one executor under all four modes.

It is written as straight-line code, and made durable by replay. Before a write starts, the gate raises
`Pause`, the node ends, and LangGraph stores the intent. The node then runs again: finished steps are
passed over, and the step in hand finds its earlier calls and model replies in the journal by their keys.
"""
