"""Every intended payment is made once or is openly in doubt, and no other is made.

`HISTORIES=5000` runs more of them, `HISTORIES=120:121` only that one, and `pytest -s` prints what they held.
"""

import os
from collections import Counter

import pytest

from tests.runtime.writes.histories import History
from tests.world import MODES

FIRST, _, LAST = os.environ.get("HISTORIES", "100").rpartition(":")


@pytest.mark.parametrize("seed", [16, 1403, 1498, 2396, 3917, 4499, 5485, 7410, 8409, 12806, 19642, 22537])
def test_a_history_that_once_went_wrong(seed):
    History(seed).run()


@pytest.mark.parametrize("part", range(len(MODES)), ids=MODES)
def test_the_books_are_right_after_random_faults(part):
    counts = Counter()
    for seed in range(int(FIRST or 0), int(LAST)):
        if seed % len(MODES) == part:
            history = History(seed)
            try:
                counts += history.run()
            except Exception as error:
                error.add_note(f"History {seed}:\n{history}")
                raise
    print(f"\n{MODES[part]}: {dict(counts.most_common())}")
