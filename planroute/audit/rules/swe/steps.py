"""What a step of a coding plan asks for."""

import re
from dataclasses import dataclass, replace

from planroute.audit.rules import Similarity
from planroute.audit.rules.phrases import READ_CHARS, Clause, clauses, lexicon
from planroute.audit.rules.swe.effects import Effect
from planroute.audit.trace import TraceStep

VERBS = lexicon(
    read="audit examine explore find grep inspect investigate list locate look look_at look_for open read research "
    "review search study trace view",
    think="analyse analyze answer ask assess brainstorm choose compare consider decide design determine evaluate "
    "explain identify keep note outline plan present proofread propose provide recommend reflect report respond "
    "summarise summarize synthesize tell think understand wait",
    create="create define write",
    edit="add adjust apply bump change convert correct delete document edit enhance extend extract fix implement "
    "improve modify move patch refactor remove rename replace revert rewrite simplify update wire",
    check="check",
    verify="confirm validate verify",
    run="execute reproduce rerun run test",
    build="build compile rebuild",
    lint="lint typecheck",
    install="install",
    commit="commit",
    push="push",
    submit="submit",
)
CHANGES = ("edit", "create", "work")

# What a step in another language is compared with.
_EXAMPLES = {
    "Read the source code": "read",
    "Look for the relevant files": "read",
    "Think about the cause of the problem": "think",
    "Summarize the results for the user": "think",
    "Fix the bug": "edit",
    "Implement the new feature": "edit",
    "Add a function": "edit",
    "Change the code": "edit",
    "Delete the old code": "edit",
    "Update the documentation": "edit",
    "Write new tests": "edit",
    "Run the tests": "run",
    "Check that it works": "verify",
    "Commit the changes to git": "commit",
}
_LEAST_LIKENESS, _LEAST_LEAD = 0.45, 0.08

_LABEL = re.compile(r"^(?:(?:step|phase|task) )?[A-Za-z]{0,2}[-\d.]*\d[.:)] +", re.IGNORECASE)
_FILE = re.compile(
    r"(?<![\w-])(?:[\w-]+/)?[\w.-]*[\w-]\.(?:pyx?|[cm]?[jt]sx?|go|rs|java|kt|swift|cs|cc?|cpp|h|rb|php|sh|sql|mdx?|rst"
    r"|txt|toml|cfg|ini|ya?ml|json|html|s?css|vue|svelte)\b(?<!Node\.js)(?<!Next\.js)(?![(\w])"
)
_AFTER_OBJECT = re.compile(r" (?:to|for|in|into|with|of|on|from|that|so|by|if|when|as) |[:(]")
_TESTS = re.compile(r"\b(?:tests?|specs?|test cases?|coverage)\b(?![-/:_])", re.IGNORECASE)
SCRIPT = re.compile(r"\b(?:repro\w*|script|scratch|temp|temporary)\b", re.IGNORECASE)
_A_CHANGE = re.compile(r"\b(?:fix(?:es)?|changes?|patch)\b", re.IGNORECASE)
_HEDGE = re.compile(r"\bif (?:needed|necessary|required|any|possible|applicable|there)\b")
# "Build a settings page"
_A_FEATURE = re.compile(r"\w+ (?!the (?:project|app|package|code)|and\b|it\b)\w")
# In prose, "Check if `x` is None" is what the new code will do.
_LOGIC = re.compile(r"check (?:if|whether) [^.]*`", re.IGNORECASE)
_CHECKS = {
    "test": _TESTS,
    "lint": re.compile(r"\b(?:lint\w*|type-?check\w*)\b", re.IGNORECASE),
    "build": re.compile(r"\bbuild\b", re.IGNORECASE),
}


@dataclass(frozen=True)
class Want:
    """One clause of a step."""

    kind: str
    """A key of `VERBS`, `test`, or `work` if its verb is not known."""
    files: frozenset[str] = frozenset()
    only_hinted: bool = False
    """The files are named in the step's details, which may mention them for other reasons."""
    on_tests: bool = False
    on_script: bool = False
    """It is about a throwaway script, such as one that reproduces a bug."""
    makes_script: bool = False
    """The script is what it creates, so no change to a file that is there already can do it."""
    after_change: bool = False
    """It checks a change, as in "Verify the fix"."""
    foreign: bool = False
    """It is in another language, and might be a mere thought."""

    @property
    def named_files(self) -> str:
        return " or ".join(sorted(self.files)[:3])

    def touched_by(self, effect: Effect) -> bool:
        """Whether it is on one of the files, if any is named. Their folders count where both give one."""
        pairs = ((f"/{named}", f"/{path}") for named in self.files for path in effect.paths)
        return not self.files or any(one.endswith(other) or other.endswith(one) for one, other in pairs)


def wants_of(step: TraceStep, english: bool, similarity: Similarity | None) -> list[Want]:
    """What has to be done for a step. Nothing, if it is a thought or hangs on a condition."""
    text = _LABEL.sub("", step.text)
    if not english:
        kind = _kind_by_meaning(text, similarity) if similarity else "work"
        return [] if kind == "think" else [replace(_want(kind, text, step.detail), foreign=kind == "work")]
    wants: list[Want] = []
    found = _clauses(text)
    for place, (verb, clause) in enumerate(found):
        (kind,) = VERBS.get(verb, ["work"])
        kind = "run" if kind == "verify" and SCRIPT.search(clause) else kind
        if not step.marks and _LOGIC.match(clause):
            kind = "work"
        if place and not _is_further_work(verb, kind, clause, wants):
            continue
        checks = [name for name, named in _CHECKS.items() if named.search(text[text.find(clause) :])]
        if verb in ("run", "rerun", "execute") and checks and not _FILE.search(clause):
            wants += map(Want, checks)
        elif kind == "build" and _A_FEATURE.match(clause):
            wants.append(_want("work", clause, step.detail))
        elif kind != "think":
            wants.append(_want(kind, clause if wants else text, step.detail))
    return wants


def _clauses(text: str) -> list[Clause]:
    """In "Change f to return None if x is empty", the condition is in the code, and the change is due."""
    before = clauses(text.partition(" if ")[0], VERBS)
    is_change = bool(before and VERBS.get(before[0].verb, frozenset()) & {"edit", "create"})
    return before if is_change and " if " in text and not _HEDGE.search(text) else clauses(text, VERBS)


def _is_further_work(verb: str, kind: str, clause: str, earlier: list[Want]) -> bool:
    if earlier and earlier[0].kind in CHANGES:
        # The rest of a change describes the code: "Fix it, and check for None".
        return verb in ("run", "commit", "push")
    # "List the build, test and lint commands"
    return verb not in ("build", "lint", "test") or bool(earlier and earlier[0].kind != "read" and len(clause) < 12)


def _want(kind: str, text: str, detail: str) -> Want:
    text = text[:READ_CHARS]
    named = frozenset(_FILE.findall(text))
    hinted = frozenset(_FILE.findall(detail, 0, READ_CHARS) if kind in CHANGES and not named else ())
    thing = _AFTER_OBJECT.split(text)[0]
    on_tests, on_script = bool(_TESTS.search(thing)), bool(SCRIPT.search(text))
    makes_script = kind == "create" and not on_tests and bool(SCRIPT.search(thing))
    return Want(kind, named or hinted, bool(hinted), on_tests, on_script, makes_script, bool(_A_CHANGE.search(thing)))


def _kind_by_meaning(text: str, similarity: Similarity) -> str:
    ranked = sorted(zip(similarity(text, [*_EXAMPLES]), _EXAMPLES.values(), strict=True), reverse=True)
    best, kind = ranked[0]
    rival = next(score for score, other in ranked if other != kind)
    return kind if best >= _LEAST_LIKENESS and best - rival >= _LEAST_LEAD else "work"
