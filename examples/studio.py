"""The graph that `make studio` opens: the shop, on the embedded model unless PLANROUTE_MODEL names another.

Give it a task as `messages`, or a program of your own, such as top_up.py, as `plan`.
"""

import os

from planroute import Shop, create_plan_agent

# No checkpointer: the server brings its own.
graph = create_plan_agent(
    os.environ.get("PLANROUTE_MODEL", "local"),
    environment=Shop(),
    approve=os.environ.get("PLANROUTE_APPROVE"),
)
