"""Random SIGKILLs across the four modes, on SQLite and on PostgreSQL: python -m benchmarks.kills [KILLS]"""

import sys

from tests.crash.trials import trials
from tests.postgres_server import postgres

if __name__ == "__main__":
    kills = int(sys.argv[1]) if len(sys.argv) > 1 else 200
    for form, program in (("a program", True), ("a plan file", False)):
        print(f"SQLite, {form}:", dict(trials(kills, program=program)), flush=True)
        with postgres() as url:
            print(f"PostgreSQL, {form}:", dict(trials(kills, url, seed=1, program=program)), flush=True)
