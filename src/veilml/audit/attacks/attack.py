"""What a recovery is given, and what it may answer. It is never told whether it was right."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, TypeAlias

from veilml.audit.clock import Clock
from veilml.core.arrays import Bools, Floats, Ints


class DoesNotApply(Exception):
    """The message says why."""


class Knowledge(Enum):
    NOTHING = auto()
    THE_ROW_IN_QUESTION = auto()
    SOME_ROWS = auto()
    SOME_ROWS_AND_THEIR_PLACES = auto()
    ALL_OTHER_ROWS = auto()
    A_LIST = auto()
    THE_PERCENTILES = auto()
    WHICH_COLUMN_IS_WHICH = auto()
    SOME_QUERIES = auto()


@dataclass(frozen=True, eq=False)
class Given:
    """Rows with their classes. Candidates come mixed with rows that were not in the table.

    Known queries come as rows too: each one's slope, then its constant.
    """

    rows: Floats
    labels: Ints
    # Where they are in the job.
    places: Ints | None = None
    # People like those in the table, who were not in it.
    outsiders: "Given | None" = None


@dataclass(frozen=True, eq=False)
class Rows:
    """Guesses at rows, with NaN for a feature that the file says nothing of."""

    values: Floats
    # Whether guess i is meant for the job's row i.
    in_job_order: bool = False
    finished: bool = True
    # Why it would say nothing for the file if none of them matched the table.
    doubt: str = ""


@dataclass(frozen=True, eq=False)
class Shape:
    """The job's rows, up to a rigid motion; or else up to any linear map."""

    values: Floats
    rigid: bool
    # What each feature was divided by before the motion.
    units: Floats | float = 1.0


@dataclass(frozen=True, eq=False)
class Unnamed:
    """Columns over the job's rows, in any order, sign and units; or else only their ranks."""

    values: Floats
    only_ranks: bool


@dataclass(frozen=True, eq=False)
class Queries:
    """For each of a job's queries, a guess at its plain form, or NaN."""

    values: Floats


@dataclass(frozen=True, eq=False)
class Columns:
    """Yes/no columns over the job's rows, without names, and perhaps flipped."""

    values: Bools


@dataclass(frozen=True, eq=False)
class Suspicions:
    """For each candidate, one or more scores that are higher for a row of the table."""

    values: Floats


Answer: TypeAlias = Rows | Shape | Unnamed | Queries | Columns | Suspicions


@dataclass(frozen=True)
class Attack:
    """A module in `recoveries` joins the audit by naming one of these ATTACK."""

    name: str
    title: str
    view: type
    knows: Knowledge
    run: Callable[[Any, Given, Clock], Answer]
    # What to do if it leaks.
    advice: str
    # Its share of the time, beside the others'. The greatest runs last, and gets all that is left.
    effort: float = 1.0
    # Whether its failure says anything for the file, as more than a look inside does.
    is_attack: bool = True
