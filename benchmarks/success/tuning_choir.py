"""For tuning: a music school's choirs. Plain dicts, and tasks with filters, joins, sums and conditions."""

from typing import Any

from benchmarks.success.facts import Says
from benchmarks.success.records import by_id, by_name
from benchmarks.success.tasks import Built, Task, ToolSet
from planroute import read_only

Record = dict[str, Any]


def table(columns: str, *rows: tuple[Any, ...]) -> dict[str, Record]:
    return {row[0]: dict(zip(columns.split(), row, strict=True)) for row in rows}


def build() -> Built:
    choirs = table(
        "choir_id name places fee",
        ("CH-1", "Larks", 24, 85),
        ("CH-2", "Nightjars", 16, 140),
        ("CH-3", "Wrens", 30, 60),
    )
    singers = table(
        "singer_id name choir_id voice age owed",
        ("S-104", "Ida Brandt", "CH-1", "alto", 34, 0),
        ("S-117", "Noor Aziz", "CH-1", "soprano", 19, 45),
        ("S-125", "Piet Claes", "CH-1", "bass", 67, 170),
        ("S-138", "Lucy Oduya", "CH-1", "alto", 52, 0),
        ("S-142", "Emil Roth", "CH-2", "tenor", 41, 280),
        ("S-159", "Tara Singh", "CH-2", "alto", 28, 0),
        ("S-163", "Joel Marti", "CH-2", "bass", 73, 35),
        ("S-171", "Wen Zhao", "CH-3", "soprano", 12, 60),
    )
    rehearsals = table(
        "rehearsal_id choir_id date minutes hall_id confirmed",
        ("R-51", "CH-1", "2031-04-02", 90, "H-7", True),
        ("R-52", "CH-1", "2031-04-16", 120, "H-9", False),
        ("R-53", "CH-1", "2031-05-07", 75, "H-7", False),
        ("R-54", "CH-2", "2031-04-09", 150, "H-9", True),
        ("R-55", "CH-2", "2031-05-14", 45, "H-7", False),
    )
    halls = table("hall_id name rent", ("H-7", "Old Chapel", 110), ("H-9", "Corn Exchange", 265))
    letters: list[tuple[str, str]] = []

    @read_only
    def find_choir(name: str) -> Record:
        """Find a choir by name. Returns choir_id, name, places and fee (a term, in euros)."""
        return by_name(choirs.values(), name, "choir")

    @read_only
    def find_singer(name: str) -> Record:
        """Find a singer by name. Returns singer_id, name, choir_id, voice, age and owed."""
        return by_name(singers.values(), name, "singer")

    @read_only
    def list_singers(choir_id: str) -> list[Record]:
        """List a choir's singers. Each has singer_id, name, voice (soprano, alto, tenor or bass), age and owed."""
        by_id(choirs, choir_id, "choir")
        return [each for each in singers.values() if each["choir_id"] == choir_id]

    @read_only
    def list_rehearsals(choir_id: str) -> list[Record]:
        """List a choir's rehearsals. Returns rehearsal_id, date (YYYY-MM-DD), minutes, hall_id and confirmed."""
        by_id(choirs, choir_id, "choir")
        return [each for each in rehearsals.values() if each["choir_id"] == choir_id]

    @read_only
    def get_hall(hall_id: str) -> Record:
        """Get a hall. Returns hall_id, name and rent (for one rehearsal)."""
        return by_id(halls, hall_id, "hall")

    def set_fee(choir_id: str, fee: float) -> Record:
        """Set a choir's fee. Returns choir_id, name, places and fee."""
        by_id(choirs, choir_id, "choir")["fee"] = round(fee, 2)
        return choirs[choir_id]

    def move_singer(singer_id: str, choir_id: str) -> Record:
        """Move a singer to another choir."""
        by_id(choirs, choir_id, "choir")
        by_id(singers, singer_id, "singer")["choir_id"] = choir_id
        return singers[singer_id]

    def drop_rehearsal(rehearsal_id: str) -> Record:
        """Take a rehearsal off the calendar."""
        by_id(rehearsals, rehearsal_id, "rehearsal")
        return rehearsals.pop(rehearsal_id)

    def write_to(singer_id: str, text: str) -> Record:
        """Send a singer a message. Returns singer_id and text."""
        by_id(singers, singer_id, "singer")
        letters.append((singer_id, text))
        return {"singer_id": singer_id, "text": text}

    reads = [find_choir, find_singer, list_singers, list_rehearsals, get_hall]
    return (choirs, singers, rehearsals, letters), [*reads, set_fee, move_singer, drop_rehearsal, write_to]


def members(t: Any, choir: str) -> Any:
    return t.list_singers(t.find_choir(choir)["choir_id"])


def dates(t: Any, choir: str) -> Any:
    return t.list_rehearsals(t.find_choir(choir)["choir_id"])


TASKS = [
    Task("How many altos sing in the Larks?", lambda t: sum(s["voice"] == "alto" for s in members(t, "Larks"))),
    Task("In total, what do the Nightjars' singers owe us?", lambda t: sum(s["owed"] for s in members(t, "Nightjars"))),
    Task("Who's the youngest in the Larks?", lambda t: min(members(t, "Larks"), key=lambda s: s["age"])["name"]),
    Task("What is the average age in the Larks?", lambda t: sum(s["age"] for s in members(t, "Larks")) / 4),
    Task(
        "How many places are still free in the Nightjars?",
        lambda t: t.find_choir("Nightjars")["places"] - len(members(t, "Nightjars")),
    ),
    Task(
        "How much hall rent will the Larks' rehearsals cost altogether?",
        lambda t: sum(t.get_hall(r["hall_id"])["rent"] for r in dates(t, "Larks")),
    ),
    Task(
        "How many minutes do the Larks rehearse in April 2031?",
        lambda t: sum(r["minutes"] for r in dates(t, "Larks") if r["date"] < "2031-05"),
    ),
    Task(
        "In which hall is the Nightjars' shortest rehearsal? I need its name.",
        lambda t: t.get_hall(min(dates(t, "Nightjars"), key=lambda r: r["minutes"])["hall_id"])["name"],
    ),
    Task(
        "Who is the oldest bass or tenor in Tara Singh's choir?",
        lambda t: max(t.list_singers(t.find_singer("Tara Singh")["choir_id"]), key=lambda s: s["age"])["name"],
    ),
    Task("Put the Wrens' fee up by 10%.", lambda t: t.set_fee("CH-3", t.find_choir("Wrens")["fee"] * 1.1)),
    Task("Knock 15 euros off the fee for the Larks.", lambda t: t.set_fee("CH-1", t.find_choir("Larks")["fee"] - 15)),
    Task(
        "Remind everyone in the Larks who still owes money that payment is due on Friday.",
        lambda t: [t.write_to(s["singer_id"], Says("Friday")) for s in members(t, "Larks") if s["owed"]],
    ),
    Task(
        "Drop the Larks' unconfirmed rehearsals.",
        lambda t: [t.drop_rehearsal(r["rehearsal_id"]) for r in dates(t, "Larks") if not r["confirmed"]],
    ),
    Task(
        "If Emil Roth owes more than 200, write to him with the amount.",
        lambda t: t.write_to("S-142", Says(t.find_singer("Emil Roth")["owed"])),
    ),
    Task(
        "Move Noor Aziz to the Wrens if she is under 18, and otherwise to the Nightjars.",
        lambda t: t.move_singer("S-117", "CH-3" if t.find_singer("Noor Aziz")["age"] < 18 else "CH-2"),
    ),
    Task(
        "The Larks' longest rehearsal has to go. Take it off the calendar.",
        lambda t: t.drop_rehearsal(max(dates(t, "Larks"), key=lambda r: r["minutes"])["rehearsal_id"]),
    ),
    Task(
        "Altos over 50 in the Larks are joining the Nightjars. Move them.",
        lambda t: [
            t.move_singer(s["singer_id"], "CH-2") for s in members(t, "Larks") if s["voice"] == "alto" and s["age"] > 50
        ],
    ),
    Task(
        "Drop the Nightjars' rehearsal on 14 May 2031.",
        lambda t: [t.drop_rehearsal(r["rehearsal_id"]) for r in dates(t, "Nightjars") if r["date"] == "2031-05-14"],
    ),
]
WRITES = {
    "set_fee": ["set", "raised", "lowered", "updated"],
    "move_singer": ["moved"],
    "drop_rehearsal": ["dropped", "removed", "cancelled"],
    "write_to": ["sent", "reminded", "written"],
}
TOOLSET = ToolSet("choir", build, WRITES, TASKS, others=range(1, len(TASKS) + 1))
