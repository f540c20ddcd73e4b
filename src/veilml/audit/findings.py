"""The audit's results as plain data, and how verdicts follow from them."""

from dataclasses import asdict, dataclass, field, replace
from math import sqrt
from typing import Any, Literal, Self

from veilml.core.files import PathLike
from veilml.core.guarantee import Guarantee

Verdict = Literal["leaks", "not_found", "inconclusive"]
# The chance, at most, that luck alone makes any finding of an audit leak.
FALSE_ALARMS = 0.05
_Z = 1.96


@dataclass(frozen=True)
class Rate:
    """With Wilson's 95% interval. A baseline is repeated, so it may have more trials."""

    hits: int
    trials: int
    rate: float
    low: float
    high: float

    @classmethod
    def of(cls, hits: Any, trials: int) -> Self:
        hits, trials = int(hits), max(1, int(trials))
        middle = (hits + _Z**2 / 2) / (trials + _Z**2)
        half = _Z * sqrt(hits * (trials - hits) / trials + _Z**2 / 4) / (trials + _Z**2)
        return cls(hits, trials, hits / trials, (middle - half) * bool(hits), min(1, middle + half))


@dataclass(frozen=True)
class Finding:
    name: str
    title: str
    given: str
    known_rows: int
    verdict: Verdict = "inconclusive"
    # Beyond the rows that were given. It is 0 where luck explains the hits in `attack`.
    rows_recovered: int = 0
    # What counts as a hit.
    measure: str = ""
    attack: Rate | None = None
    guessing: Rate | None = None
    control: Rate | None = None
    # Against the stronger of the two, before the correction for the number of tests.
    p_value: float | None = None
    rows_exact: int | None = None
    # Otherwise a hit is only a row's place among the others, its membership, or unnamed columns.
    gives_values: bool = False
    # The error of the recovered rows, over that of guessing each column's mean.
    relative_error: float | None = None
    # Whether this adversary is within the audit's `known_rows`.
    counted: bool = True
    # Whether a leak may have been missed for want of time, rows or a key.
    cut_short: bool = False
    # For a published table: the "highest" and the "mean" chance of a right guess about one person.
    risk: dict[str, float] | None = None
    note: str = ""
    advice: str = ""
    # Pairs of a true row and its recovery, only if they were asked for.
    examples: tuple[tuple[tuple[str, ...], tuple[str, ...]], ...] = field(default=(), repr=False)

    def judged(self, n_tests: int, known_rows: int) -> Self:
        counted = self.known_rows <= known_rows
        if self.p_value is not None and self.p_value * n_tests <= FALSE_ALARMS:
            return replace(self, verdict="leaks", counted=counted, cut_short=False)
        found = replace(self, counted=counted, advice="", examples=(), rows_recovered=0)
        if (
            self.rows_exact
            and self.guessing
            and self.control
            and not self.guessing.hits + self.control.hits
        ):
            note = f"{self.note} Rows came back exactly, but too few to rule out luck.".lstrip()
            return replace(found, rows_recovered=self.rows_recovered, cut_short=True, note=note)
        is_complete = self.p_value is not None and not self.cut_short
        return replace(found, verdict="not_found" if is_complete else "inconclusive")


@dataclass(frozen=True)
class Remedy:
    """A model that was trained anew on this table. The cost is in points, beside the first."""

    name: str
    accuracy: float
    cost: float
    how: str
    # Half the width of the accuracy's 95% interval, in points.
    margin: float


@dataclass(frozen=True)
class Report:
    """What `run_audit` returns. `not_found` says that these attacks failed, and nothing more."""

    verdict: Verdict
    findings: list[Finding]
    remedies: list[Remedy]
    subject: str
    guarantee: Guarantee
    rows: int
    columns: list[str]
    known_rows: int
    notes: list[str]

    @property
    def summary(self) -> str:
        leaking = [finding for finding in self.findings if finding.verdict == "leaks"]
        known = f"at most {self.known_rows:,} true row{'s' * (self.known_rows != 1)}"
        who = f"an adversary who knows {known if self.known_rows else 'no true row'}"
        text = {
            "leaks": f"This file gives away information about the rows to {who}.",
            "not_found": f"No attack succeeded for {who}. A better one may exist.",
            "inconclusive": f"The audit could not tell what {who} would get. The notes say why.",
        }[self.verdict]
        whole = [each for each in leaking if each.counted and each.gives_values]
        if exact := max((each.rows_exact or 0 for each in whole), default=0):
            text += f" {exact:,} of the {self.rows:,} rows came back exactly."
        stronger = self.verdict != "leaks" and bool(leaking)
        return text + " The file does leak to an adversary who knows more." * stronger

    def to_dict(self) -> dict[str, Any]:
        return {"summary": self.summary} | asdict(self)

    def save_html(self, path: PathLike) -> None:
        """Write one page that needs no other file."""
        from veilml.audit.html import write_page  # Matplotlib is slow to import.

        write_page(self, path)


def judge(findings: list[Finding], known_rows: int) -> list[Finding]:
    n_tests = sum(finding.p_value is not None for finding in findings)
    judged = (finding.judged(n_tests, known_rows) for finding in findings)
    return sorted(judged, key=lambda finding: finding.known_rows)


def verdict_of(findings: list[Finding], attacks: set[str]) -> Verdict:
    counted = [finding for finding in findings if finding.counted]
    if any(finding.verdict == "leaks" for finding in counted):
        return "leaks"
    tried = any(finding.verdict == "not_found" and finding.name in attacks for finding in counted)
    is_complete = tried and not any(finding.cut_short for finding in counted)
    return "not_found" if is_complete else "inconclusive"
