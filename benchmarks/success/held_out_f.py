"""Held out: no prompt may be tuned on this file. Typed dicts and integer ids."""

from operator import itemgetter
from typing import Any, Literal

from typing_extensions import TypedDict

from benchmarks.success.facts import Says
from benchmarks.success.records import by_id, by_name
from benchmarks.success.tasks import Built, Task, ToolSet
from planroute import read_only


class Artwork(TypedDict):
    id: int
    title: str
    artist_id: int
    gallery_id: int
    year: int
    medium: Literal["oil", "watercolour", "bronze"]
    insured_value: int


class Artist(TypedDict):
    id: int
    name: str
    country: str
    birth_year: int


class Gallery(TypedDict):
    id: int
    name: str
    curator_id: int
    humidity_percent: int


class Curator(TypedDict):
    id: int
    name: str
    extension: int


class ConservationRequest(TypedDict):
    id: int
    artwork_id: int
    note: str


def table(kind: Any, *rows: tuple[Any, ...]) -> dict[int, Any]:
    return {row[0]: dict(zip(kind.__annotations__, row, strict=True)) for row in rows}


def build() -> Built:
    artworks = table(
        Artwork,
        (5203, "Harbour at Dusk", 318, 41, 1908, "oil", 46000),
        (5217, "The Salt Carriers", 342, 41, 1931, "oil", 83500),
        (5224, "Reeds in Fog", 365, 41, 1954, "watercolour", 12400),
        (5238, "Sleeping Hare", 387, 41, 1972, "bronze", 27800),
        (5246, "Low Tide", 318, 41, 1896, "watercolour", 9300),
        (5251, "Woman with Quinces", 342, 47, 1926, "oil", 64200),
        (5269, "First Snow", 318, 47, 1913, "watercolour", 15700),
        (5275, "The Ferryman", 387, 47, 1967, "bronze", 38900),
        (5282, "Night Market", 365, 47, 1961, "oil", 71600),
        (5294, "Copper Roofs", 342, 53, 1938, "oil", 52300),
        (5306, "Kneeling Acrobat", 387, 53, 1979, "bronze", 33100),
        (5311, "Storm over the Fjord", 318, 53, 1902, "oil", 58700),
        (5329, "Paper Lanterns", 365, 58, 1949, "watercolour", 18600),
        (5335, "Seated Goatherd", 387, 58, 1964, "bronze", 24500),
    )
    artists = table(
        Artist,
        (318, "Ingrid Solvang", "Norway", 1871),
        (342, "Tomas Azevedo", "Portugal", 1894),
        (365, "Haruko Minami", "Japan", 1922),
        (387, "Kwame Adjetey", "Ghana", 1936),
    )
    galleries = table(
        Gallery,
        (41, "Whitlock Hall", 704, 48),
        (47, "Rotunda", 719, 61),
        (53, "East Wing", 726, 44),
        (58, "Lower Vault", 704, 39),
    )
    curators = table(
        Curator,
        (704, "Miriam Castellan", 2615),
        (719, "Owen Prydderch", 2843),
        (726, "Leila Haddad", 2479),
    )
    requests: list[ConservationRequest] = []

    @read_only
    def find_artwork(title: str) -> Artwork:
        """Find an artwork in the museum's collection by its title. Insured values are in euros."""
        return by_name(artworks.values(), title, "artwork", itemgetter("title"))

    @read_only
    def list_artworks(gallery_id: int) -> list[Artwork]:
        """List the artworks that are in a gallery."""
        by_id(galleries, gallery_id, "gallery")
        return [artwork for artwork in artworks.values() if artwork["gallery_id"] == gallery_id]

    @read_only
    def get_artist(artist_id: int) -> Artist:
        """Get an artist by id."""
        return by_id(artists, artist_id, "artist")

    @read_only
    def find_gallery(name: str) -> Gallery:
        """Find a gallery (a room of the museum) by its name."""
        return by_name(galleries.values(), name, "gallery")

    @read_only
    def get_gallery(gallery_id: int) -> Gallery:
        """Get a gallery by id."""
        return by_id(galleries, gallery_id, "gallery")

    @read_only
    def get_curator(curator_id: int) -> Curator:
        """Get a curator, with their phone extension, by id."""
        return by_id(curators, curator_id, "curator")

    def move_artwork(artwork_id: int, gallery_id: int) -> Artwork:
        """Move an artwork to another gallery."""
        artwork = by_id(artworks, artwork_id, "artwork")
        by_id(galleries, gallery_id, "gallery")
        artwork["gallery_id"] = gallery_id
        return artwork

    def set_insured_value(artwork_id: int, value: int) -> Artwork:
        """Set the amount, in euros, that an artwork is insured for."""
        artwork = by_id(artworks, artwork_id, "artwork")
        if value <= 0:
            raise ValueError("The value must be above 0.")
        artwork["insured_value"] = value
        return artwork

    def request_conservation(artwork_id: int, note: str) -> ConservationRequest:
        """Ask the conservation studio to examine an artwork. The note says why."""
        by_id(artworks, artwork_id, "artwork")
        requests.append(ConservationRequest(id=8862 + len(requests), artwork_id=artwork_id, note=note))
        return requests[-1]

    reads = [find_artwork, list_artworks, get_artist, find_gallery, get_gallery, get_curator]
    return (artworks, requests), [*reads, move_artwork, set_insured_value, request_conservation]


def gallery_of(t: Any, title: str) -> Any:
    return t.get_gallery(t.find_artwork(title)["gallery_id"])


def works_in(t: Any, gallery: str) -> Any:
    return t.list_artworks(t.find_gallery(gallery)["id"])


def pass_on_the_extension(t: Any) -> None:
    artwork = t.find_artwork("Copper Roofs")
    curator = t.get_curator(t.get_gallery(artwork["gallery_id"])["curator_id"])
    t.request_conservation(artwork["id"], Says("frame", curator["extension"]))


def raise_the_value(t: Any) -> None:
    artwork = t.find_artwork("The Ferryman")
    t.set_insured_value(artwork["id"], artwork["insured_value"] + 2500)


def move_the_watercolours(t: Any) -> None:
    works, vault = works_in(t, "Whitlock Hall"), t.find_gallery("Lower Vault")
    for artwork in works:
        if artwork["medium"] == "watercolour":
            t.move_artwork(artwork["id"], vault["id"])


def title_from_portugal(t: Any) -> Any:
    (title,) = [
        artwork["title"]
        for artwork in works_in(t, "East Wing")
        if t.get_artist(artwork["artist_id"])["country"] == "Portugal"
    ]
    return title


def request_if_humid(t: Any) -> None:
    artwork = t.find_artwork("First Snow")
    if t.get_gallery(artwork["gallery_id"])["humidity_percent"] > 55:
        t.request_conservation(artwork["id"], Says("mould"))


def move_if_humid(t: Any) -> Any:
    artwork = t.find_artwork("Storm over the Fjord")
    humidity = t.get_gallery(artwork["gallery_id"])["humidity_percent"]
    if humidity > 50:
        return t.move_artwork(artwork["id"], t.find_gallery("Lower Vault")["id"])
    return humidity


def insure_the_cheaper_works(t: Any) -> None:
    for artwork in works_in(t, "Rotunda"):
        if artwork["insured_value"] < 40000:
            t.set_insured_value(artwork["id"], 40000)


def move_the_works_from_norway(t: Any) -> None:
    works, wing = works_in(t, "Whitlock Hall"), t.find_gallery("East Wing")
    for artwork in works:
        if t.get_artist(artwork["artist_id"])["country"] == "Norway":
            t.move_artwork(artwork["id"], wing["id"])


# The first ten tasks are chains of look-ups.
CHAINS = 10
TASKS = [
    Task("What year is Night Market from?", lambda t: t.find_artwork("Night Market")["year"]),
    Task(
        "The appraisal for artwork 5238 is back. Its insured value should now be 31000 euros, please update it.",
        lambda t: t.set_insured_value(5238, 31000),
    ),
    Task(
        "A visitor is asking who painted Woman with Quinces. Full name?",
        lambda t: t.get_artist(t.find_artwork("Woman with Quinces")["artist_id"])["name"],
    ),
    Task(
        "I need to ring the curator of the Rotunda, what's the extension?",
        lambda t: t.get_curator(t.find_gallery("Rotunda")["curator_id"])["extension"],
    ),
    Task(
        "The varnish on Harbour at Dusk is flaking. Ask conservation to look at it and give me the request's id.",
        lambda t: t.request_conservation(t.find_artwork("Harbour at Dusk")["id"], Says("varnish"))["id"],
    ),
    Task(
        "Please move Seated Goatherd to the East Wing.",
        lambda t: t.move_artwork(t.find_artwork("Seated Goatherd")["id"], t.find_gallery("East Wing")["id"]),
    ),
    Task(
        "Who curates the gallery where Paper Lanterns is kept? I need the full name for a form.",
        lambda t: t.get_curator(gallery_of(t, "Paper Lanterns")["curator_id"])["name"],
    ),
    Task(
        "how humid is the room that Sleeping Hare is in",
        lambda t: gallery_of(t, "Sleeping Hare")["humidity_percent"],
    ),
    Task(
        "Kneeling Acrobat would look better near The Ferryman. Put it in the gallery where The Ferryman stands.",
        lambda t: t.move_artwork(
            t.find_artwork("Kneeling Acrobat")["id"], t.find_artwork("The Ferryman")["gallery_id"]
        ),
    ),
    Task(
        "File a conservation request for Copper Roofs: the frame is loose. Include the phone extension of its "
        "gallery's curator in the note, so they know what number to call.",
        pass_on_the_extension,
    ),
    Task(
        "What's the combined insured value of the oil paintings in Whitlock Hall?",
        lambda t: sum(work["insured_value"] for work in works_in(t, "Whitlock Hall") if work["medium"] == "oil"),
    ),
    Task("Our broker wants The Ferryman insured for 2500 euros more than it is now. Make it so.", raise_the_value),
    Task(
        "Who made the oldest piece in the Rotunda? Full name, please.",
        lambda t: t.get_artist(min(works_in(t, "Rotunda"), key=itemgetter("year"))["artist_id"])["name"],
    ),
    Task(
        "Whitlock Hall gets too much sun for watercolours. Move all the ones that are there to the Lower Vault.",
        move_the_watercolours,
    ),
    Task("Which work in the East Wing is by an artist from Portugal?", title_from_portugal),
    Task(
        "Check the humidity where First Snow hangs. If it's above 55%, request conservation for it with the note "
        "'mould risk'.",
        request_if_humid,
    ),
    Task(
        "For the tour script: how many of the works in Whitlock Hall were made before 1940?",
        lambda t: sum(work["year"] < 1940 for work in works_in(t, "Whitlock Hall")),
    ),
    Task(
        "Anything in the Rotunda that is insured for less than 40000 euros needs to be brought up to exactly that.",
        insure_the_cheaper_works,
    ),
    Task(
        "If the gallery with Storm over the Fjord is over 50% humidity, move the painting to the Lower Vault. "
        "Otherwise leave it and just tell me the reading.",
        move_if_humid,
    ),
    Task(
        "We're setting up a Nordic show. Every work in Whitlock Hall whose artist is from Norway goes to the "
        "East Wing. Can you move them?",
        move_the_works_from_norway,
    ),
]
WRITES = {
    "move_artwork": ["moved", "relocated", "transferred", "placed"],
    "set_insured_value": ["set", "updated", "raised", "increased", "insured"],
    "request_conservation": ["requested", "filed", "submitted", "created", "opened", "asked"],
}
TOOLSET = ToolSet("f", build, WRITES, TASKS)
