"""Random SIGKILLs across the four modes, on SQLite and on PostgreSQL: python -m benchmarks.kills [KILLS]"""

import sys

from tests.crash.trials import trials
from tests.postgres_server import postgres

if __name__ == "__main__":
    kills = int(sys.argv[1]) if len(sys.argv) > 1 else 200
    print("SQLite", dict(trials(kills)), flush=True)
    with postgres() as url:
        print("PostgreSQL", dict(trials(kills, url, seed=1)))
