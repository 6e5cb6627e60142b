"""For tuning. A lending library, whose tools answer in JSON text, as a web API."""

import json
from datetime import date, timedelta
from typing import Any

from benchmarks.success.records import by_id, by_name
from benchmarks.success.tasks import Built, Task, ToolSet
from planroute import read_only


def table(columns: str, *rows: tuple[Any, ...]) -> dict[int, dict[str, Any]]:
    return {row[0]: dict(zip(columns.split(), row, strict=True)) for row in rows}


def build() -> Built:
    members = table(
        "member_id name phone fines",
        (2041, "Priya Raman", "555-0163", 4.75),
        (2058, "Tobias Lund", "555-0128", 0),
        (2073, "Colette Marsh", "555-0191", 12.5),
        (2096, "Emeka Obi", "555-0147", 8.25),
    )
    books = table(
        "book_id title author shelf pages",
        (310, "The Salt Orchard", "Ines Valdera", "F12", 384),
        (327, "A Field Guide to Fog", "Martin Quill", "N46", 212),
        (344, "Winter Ferry", "Hana Brodsky", "F73", 296),
        (369, "Bread for Beginners", "Louis Achard", "K28", 168),
        (385, "The Glass Cartographer", "Odile Renner", "F55", 452),
    )
    loans = table(
        "loan_id member_id book_id due renewals",
        (9104, 2041, 310, "2026-05-12", 0),
        (9117, 2058, 327, "2026-05-19", 1),
        (9132, 2073, 344, "2026-05-08", 0),
        (9145, 2073, 369, "2026-05-21", 0),
    )
    holds: set[tuple[int, int]] = set()

    @read_only
    def search_members(name: str) -> str:
        """Search members by name. Returns a JSON list of {member_id, name, phone, fines}, with fines in dollars."""
        return json.dumps([each for each in members.values() if name.strip().casefold() in each["name"].casefold()])

    @read_only
    def get_member(member_id: int) -> str:
        """Fetch one member's record, as JSON."""
        return json.dumps(by_id(members, member_id, "member"))

    @read_only
    def find_book(title: str) -> str:
        """Look a book up in the catalogue by title. Returns JSON: {book_id, title, author, shelf, pages}."""
        return json.dumps(by_name(books.values(), title, "book", lambda book: book["title"]))

    @read_only
    def get_book(book_id: int) -> str:
        """Fetch one book's catalogue entry, as JSON."""
        return json.dumps(by_id(books, book_id, "book"))

    @read_only
    def list_loans(member_id: int | None = None, book_id: int | None = None) -> str:
        """List current loans, optionally for one member or one book.

        Returns a JSON list of {loan_id, member_id, book_id, due, renewals}.
        """
        found = [loan for loan in loans.values() if member_id in (None, loan["member_id"])]
        return json.dumps([loan for loan in found if book_id in (None, loan["book_id"])])

    def renew_loan(loan_id: int) -> str:
        """Extend a loan by three weeks. Returns the updated loan as JSON."""
        loan = by_id(loans, loan_id, "current loan")
        loan["due"] = str(date.fromisoformat(loan["due"]) + timedelta(weeks=3))
        loan["renewals"] += 1
        return json.dumps(loan)

    def check_in(loan_id: int) -> str:
        """Close a loan when its book comes back."""
        book_id = by_id(loans, loan_id, "current loan")["book_id"]
        del loans[loan_id]
        return json.dumps({"loan_id": loan_id, "book_id": book_id, "status": "returned"})

    def place_hold(member_id: int, book_id: int) -> str:
        """Reserve a book for a member."""
        by_id(members, member_id, "member")
        by_id(books, book_id, "book")
        if (member_id, book_id) in holds:
            raise ValueError("This member already has a hold on this book.")
        holds.add((member_id, book_id))
        return json.dumps({"member_id": member_id, "book_id": book_id, "status": "on hold"})

    def waive_fines(member_id: int) -> str:
        """Clear all of a member's fines. Returns the amount waived, as JSON."""
        record = by_id(members, member_id, "member")
        waived, record["fines"] = record["fines"], 0
        return json.dumps({"member_id": member_id, "waived": waived})

    reads = [search_members, get_member, find_book, get_book, list_loans]
    return (members, loans, holds), [*reads, renew_loan, check_in, place_hold, waive_fines]


def only(answer: str) -> Any:
    (row,) = json.loads(answer)
    return row


def member_id(t: Any, name: str) -> Any:
    return only(t.search_members(name))["member_id"]


def book_id(t: Any, title: str) -> Any:
    return json.loads(t.find_book(title))["book_id"]


def loans_of(t: Any, name: str) -> Any:
    return json.loads(t.list_loans(member_id=member_id(t, name)))


def loan_of(t: Any, title: str) -> Any:
    return only(t.list_loans(book_id=book_id(t, title)))


def book_on(t: Any, loan: Any) -> Any:
    return json.loads(t.get_book(loan["book_id"]))


def borrower(t: Any, loan: Any) -> Any:
    return json.loads(t.get_member(loan["member_id"]))


def renew_all(t: Any) -> None:
    for loan in loans_of(t, "Colette Marsh"):
        t.renew_loan(loan["loan_id"])


def check_in_and_shelve(t: Any) -> Any:
    (loan,) = loans_of(t, "Priya Raman")
    t.check_in(loan["loan_id"])
    return book_on(t, loan)["shelf"]


# A write's answer is parsed, since a solution that returns text asks for that text in the reply.
TASKS = [
    Task("Where do I find The Glass Cartographer? Which shelf?", lambda t: json.loads(t.find_book("Glass"))["shelf"]),
    Task("What does Emeka Obi owe in fines?", lambda t: only(t.search_members("Emeka Obi"))["fines"]),
    Task(
        "Someone left the card of member 2058 at the desk. Whose is it?",
        lambda t: json.loads(t.get_member(2058))["name"],
    ),
    Task("Renew loan 9104, please.", lambda t: json.loads(t.renew_loan(9104))),
    Task("Member 2096 would like book 344 reserved for him.", lambda t: json.loads(t.place_hold(2096, 344))),
    Task(
        "What's the title of the book that member 2041 has out?",
        lambda t: book_on(t, only(t.list_loans(member_id=2041)))["title"],
    ),
    Task(
        "I need a phone number for whoever has book 327 on loan.",
        lambda t: borrower(t, only(t.list_loans(book_id=327)))["phone"],
    ),
    Task(
        "Colette Marsh was in hospital, so let's waive her fines. How much did that come to?",
        lambda t: json.loads(t.waive_fines(member_id(t, "Colette Marsh")))["waived"],
    ),
    Task(
        "Book 369 was in the drop box this morning. Check it in.",
        lambda t: json.loads(t.check_in(only(t.list_loans(book_id=369))["loan_id"])),
    ),
    Task(
        "Put a hold on The Salt Orchard for member 2058.",
        lambda t: json.loads(t.place_hold(2058, book_id(t, "The Salt Orchard"))),
    ),
    Task("Who's got Winter Ferry at the moment?", lambda t: borrower(t, loan_of(t, "Winter Ferry"))["name"]),
    Task(
        "Tobias Lund can't remember who wrote the book he has on loan. Could you look up the author?",
        lambda t: book_on(t, *loans_of(t, "Tobias Lund"))["author"],
    ),
    Task(
        "Does the person who has The Salt Orchard out owe us any fines? Tell me the amount.",
        lambda t: borrower(t, loan_of(t, "The Salt Orchard"))["fines"],
    ),
    Task(
        "Priya Raman rang to ask if we'd reserve Bread for Beginners for her. Please do.",
        lambda t: json.loads(t.place_hold(member_id(t, "Priya Raman"), book_id(t, "Bread for Beginners"))),
    ),
    Task(
        "The reader who has A Field Guide to Fog needs longer with it. Renew it for them.",
        lambda t: json.loads(t.renew_loan(loan_of(t, "A Field Guide to Fog")["loan_id"])),
    ),
    Task(
        "For the reading challenge: how many pages do the books that Colette Marsh has out add up to?",
        lambda t: sum(book_on(t, loan)["pages"] for loan in loans_of(t, "Colette Marsh")),
    ),
    Task(
        "Of the books Colette Marsh has on loan, how many pages does the shortest one have?",
        lambda t: min(book_on(t, loan)["pages"] for loan in loans_of(t, "Colette Marsh")),
    ),
    Task("Colette Marsh is going away for a while. Renew everything she has out.", renew_all),
    Task("Priya Raman just handed her book back. Check it in and tell me which shelf it goes on.", check_in_and_shelve),
    Task(
        "Emeka Obi wants to read the book Tobias Lund has now. Place a hold on it for Emeka.",
        lambda t: json.loads(t.place_hold(member_id(t, "Emeka Obi"), loans_of(t, "Tobias Lund")[0]["book_id"])),
    ),
]
WRITES = {
    "renew_loan": ["renewed", "extended"],
    "check_in": ["checked in", "checked it in", "returned", "closed"],
    "place_hold": ["placed", "reserved", "put"],
    "waive_fines": ["waived", "cleared"],
}
TOOLSET = ToolSet("e", build, WRITES, TASKS, others={16, 17, 18})
