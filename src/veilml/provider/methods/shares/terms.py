"""What all parties to a job on shares agree on. Every sealed part and result carries its digest."""

import hashlib
import json
import re
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np

from veilml.core.errors import check_limit, check_rules, is_within
from veilml.provider.methods.shares.plan import MAX_FEATURES, MAX_ROWS, Plan
from veilml.tables.table import MAX_CELLS

MAX_OWNERS = 100
_PUBLIC_KEY = re.compile(r"[0-9a-f]{64}")


@dataclass(frozen=True)
class Contribution:
    """One owner's part of the joint table: some columns of a run of rows.

    The table's columns are the features and, in training, then a bit for each positive class. A
    contribution without columns holds no data, and only shows that its owner agrees.
    """

    owner: str  # A public key, as are all parties here.
    first_row: int
    n_rows: int
    columns: tuple[int, ...]

    @property
    def shape(self) -> tuple[int, int]:
        return self.n_rows, len(self.columns)

    @property
    def rows(self) -> slice:
        return slice(self.first_row, self.first_row + self.n_rows)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Terms:
    # New for every job, from the operating system.
    id: str
    # Providers A and B, and the dealer.
    servers: tuple[str, str, str]
    receiver: str
    contributions: tuple[Contribution, ...]

    def __post_init__(self) -> None:
        check_limit("owners", len(self.contributions), MAX_OWNERS, "Use fewer.")
        keys = (*self.servers, self.receiver, *self.owners)
        rules = {
            "the id must be 32 hexadecimal digits": bool(re.fullmatch(r"[0-9a-f]{32}", self.id)),
            "each party needs a public key": all(map(_PUBLIC_KEY.fullmatch, keys)),
            "the three servers must have different keys": len(set(self.servers)) == 3,
        }
        check_rules("job on shares", rules)

    @property
    def owners(self) -> list[str]:
        return [contribution.owner for contribution in self.contributions]

    @cached_property
    def digest(self) -> bytes:
        """The same before and after the terms pass through a file."""

        def plain(array: Any) -> Any:
            if isinstance(array, np.generic):
                return array.item()
            return f"{array.shape} {hashlib.sha256(np.ascontiguousarray(array).data).hexdigest()}"

        text = json.dumps(asdict(self), sort_keys=True, default=plain)
        return hashlib.sha256(text.encode()).digest()

    def check_covers(self, n_rows: int, n_columns: int) -> None:
        """Each cell of the joint table must come from exactly one owner."""
        check_limit("cells", n_rows * n_columns, MAX_CELLS, "Use fewer rows or columns.")
        runs: list[list[slice]] = [[] for _ in range(n_columns)]
        for contribution in self.contributions:
            is_inside = (
                0 <= contribution.rows.start <= contribution.rows.stop <= n_rows
                and len(contribution.columns) <= n_columns
                and all(0 <= column < n_columns for column in contribution.columns)
            )
            check_rules("job on shares", {"each owner's part must lie in the table": is_inside})
            for column in contribution.columns:
                runs[column].append(contribution.rows)
        is_covered = all(_tile(own, n_rows) for own in runs)
        check_rules("job on shares", {"each cell must come from one owner": is_covered})


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TrainingTerms(Terms):
    plan: Plan
    # Whether the receiver gets the weights and every candidate's score. If not, it gets the best
    # score alone, and the servers keep the weights in shares, under this job's id.
    releases_model: bool
    # For queries to a kept model: what each class's errors cost. Empty if all cost the same.
    class_weights: tuple[float, ...] = ()
    # A digest of whatever else the owners must agree on, such as a schema. Servers do not read it.
    context: str = ""

    def __post_init__(self) -> None:
        super().__post_init__()
        # A file gives 2 back as 2.0, which would change the digest.
        object.__setattr__(self, "class_weights", tuple(map(float, self.class_weights)))
        self.check_covers(*self.table_shape)
        rules = {
            "each class needs a weight above 0, or none does": (
                len(self.class_weights) in (0, self.plan.n_classes)
                and all(is_within(weight, 1e-9, 1e9) for weight in self.class_weights)
            ),
            "the context must be a digest": len(self.context) <= 128,
        }
        check_rules("job on shares", rules)

    @property
    def table_shape(self) -> tuple[int, int]:
        return self.plan.n_rows, self.plan.n_features + self.plan.n_scores


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class QueryTerms(Terms):
    """Rows to classify with a kept model. Each of its owners must contribute, if only consent."""

    model_id: str
    n_rows: int

    def __post_init__(self) -> None:
        super().__post_init__()
        check_limit("rows", self.n_rows, MAX_ROWS, "Use fewer.")
        rules = {
            "there must be rows": self.n_rows > 0,
            "the model's id must be its job's": bool(re.fullmatch(r"[0-9a-f]{32}", self.model_id)),
        }
        check_rules("job on shares", rules)
        check_limit("features", self.table_shape[1], MAX_FEATURES, "Select columns first.")
        self.check_covers(*self.table_shape)

    @property
    def table_shape(self) -> tuple[int, int]:
        columns = {column for contribution in self.contributions for column in contribution.columns}
        return self.n_rows, len(columns)


def _tile(runs: list[slice], n_rows: int) -> bool:
    ordered = sorted((run.start, run.stop) for run in runs)
    return [0, *(stop for _, stop in ordered)] == [*(start for start, _ in ordered), n_rows]
