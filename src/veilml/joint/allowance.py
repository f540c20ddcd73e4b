"""What a holder answers, and how often. The count is on the disk before the answer leaves."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar, Literal, get_args

from filelock import FileLock

from veilml.core import container
from veilml.core.errors import LeakError
from veilml.core.files import atomic_write
from veilml.core.guarantee import Guarantee
from veilml.joint.messages import Use
from veilml.privacy.ledger import Account

USES: tuple[str, ...] = get_args(Use)
_COUNTS = Guarantee("none", "whoever reads it", reveals=("How much each party has asked.",))


@dataclass(frozen=True)
class QueryCounts:
    KIND: ClassVar[str] = container.LEDGER_KIND

    spent: dict[str, int] = field(default_factory=dict)
    guarantee: Guarantee = _COUNTS
    type: Literal["queries"] = "queries"

    def describe(self) -> dict[str, Any]:
        return {"queries": self.spent}


@dataclass(frozen=True)
class Allowance:
    """A query, a round of training and an ID to match each count as one of `max_queries`."""

    uses: Collection[str] = USES
    max_queries: int = 0
    # Without it nothing is counted, as when all parties are in one process.
    path: Path | None = None
    account: Account = field(default_factory=Account)

    def check(self, asker: str, use: Use, count: int) -> None:
        if use not in self.uses:
            raise LeakError(f"It does not allow this. It would have to start with --allow {use}.")
        left = self.max_queries - self.counts().spent.get(asker, 0)
        if self.path and count > left:
            raise LeakError(
                f"This needs {count:,} of its query budget, and {asker} has {max(left, 0):,} of "
                f"{self.max_queries:,} left. It would have to start with a higher --max-queries."
            )

    def charge(self, asker: str, use: Use, count: int = 1) -> None:
        if self.path is None:
            return self.check(asker, use, count)
        path = self.path.resolve()
        with FileLock(path.with_name(f".{path.name}.lock")):
            self.check(asker, use, count)
            counts = self.counts()
            spent = counts.spent | {asker: counts.spent.get(asker, 0) + count}
            with atomic_write(path) as stream:
                stream.write(container.encode(replace(counts, spent=spent)))
        return None

    def counts(self) -> QueryCounts:
        is_kept = self.path is not None and self.path.exists()
        return container.read(QueryCounts, self.path) if self.path and is_kept else QueryCounts()
