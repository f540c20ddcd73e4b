"""What predicts that support vectors can be recovered from Taylor weights.

The weights are moments of the support vectors. With r distinct ones in n columns, there are
ρ = C(n + d, d) / (r(n + 1)) weights for each unknown. In trials, almost nothing was reconstructed
up to ρ = 0.5, and nearly everything from about 1.85.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy.sparse

from veilml.core.arrays import Bools, Floats, Ints, Matrix, blocks
from veilml.core.errors import LeakWarning, warn
from veilml.learn.taylor.monomials import count_monomials
from veilml.release.rare_categories import Categories
from veilml.tables.parsing.text import quote_some

MAX_RATIO = 0.5


@dataclass(frozen=True)
class Support:
    """The distinct support vectors behind one weight vector."""

    count: int
    n_columns: int
    # The columns that mark a category which only one or two of them have.
    rare: tuple[int, ...] = ()
    # How many pairs of categories only one or two have; counted only where degree 3 may be used.
    rare_pairs: int = 0

    def ratio(self, degree: int) -> float:
        unknowns = self.count * (self.n_columns + 1)
        return count_monomials(self.n_columns, degree) / unknowns if unknowns else 0.0


def measure(X: Matrix, chosen: Bools, degree: int, columns: Ints | None = None) -> list[Support]:
    """For each row of `chosen`, which marks support vectors. `columns` are X's in the model."""
    prints = _fingerprints(X)
    supports = []
    for marked in chosen:
        rows = marked.nonzero()[0]
        rows = np.sort(rows[np.unique(prints[rows], return_index=True)[1]])
        if len(rows) < 3:
            supports.append(Support(len(rows), X.shape[1]))
            continue
        categories = Categories(X[rows])
        rare = categories.rare_columns()
        named = tuple(rare if columns is None else columns[rare].tolist())
        pairs = categories.rare_pairs() if degree > 2 else 0
        supports.append(Support(len(rows), X.shape[1], named, pairs))
    return supports


def witnesses(X: Floats, most: int) -> Floats:
    """`most` of the distinct rows, and the three at each end of each column.

    A value that only one or two rows have is then just as rare among these, and no other value is.
    Witnesses of witnesses are witnesses of the whole.
    """
    X = X[np.unique(_fingerprints(X), return_index=True)[1]]
    if len(X) <= max(most, 6):
        return X
    columns = np.ascontiguousarray(X.T)
    ends = [np.argpartition(signed, 2)[:, :3] for signed in (columns, -columns)]
    return X[np.union1d(np.arange(most), ends)]


def worst(supports: Sequence[Support], degree: int) -> Support:
    return max(supports, key=lambda support: support.ratio(degree))


def highest_within_rule(supports: Sequence[Support], most: int) -> int:
    """2, or the highest degree up to `most` that keeps to the rule."""
    return 2 + sum(worst(supports, d).ratio(d) <= MAX_RATIO for d in range(3, most + 1))


def broken_rule(supports: Sequence[Support], degree: int, landmarks: bool = False) -> str | None:
    """What is wrong, as a sentence; None if every weight vector keeps to the rule."""
    support = worst(supports, degree)
    if support.ratio(degree) <= MAX_RATIO:
        return None
    broken = sum(other.ratio(degree) > MAX_RATIO for other in supports)
    where = f" in {broken:,} of {len(supports):,} weight vectors" if len(supports) > 1 else ""
    what = "The landmarks, which unmask the job," if landmarks else "Training rows"
    return (
        f"{what} may be recoverable from this model{where}: at degree {degree}, "
        f"{support.count:,} support vector(s) in {support.n_columns:,} column(s) give "
        f"{support.ratio(degree):.3g} weights for each unknown, over the limit of {MAX_RATIO}."
    )


def rare_columns(supports: Sequence[Support]) -> list[int]:
    return sorted({column for support in supports for column in support.rare})


def rare_pairs(supports: Sequence[Support], degree: int) -> str | None:
    """What is wrong, as a sentence; None if no pair of categories singles out a row."""
    count = max(support.rare_pairs for support in supports) if degree > 2 else 0
    if not count:
        return None
    return (
        f"At degree {degree}, a row can be worked out if a pair of categories sets it apart. This "
        f"model has {count:,} pair(s) that only one or two support vectors have."
    )


def warn_of_rare(supports: Sequence[Support], degree: int, names: Sequence[str]) -> None:
    if rare := rare_columns(supports):
        harm = "whose rows can be worked out" if degree > 1 else "whose class can be read"
        listed = quote_some([names[column] for column in rare], 5)
        warn(
            f"{len(rare):,} feature(s), {listed}, mark a rare "
            f"category or value that only one or two support vectors have, {harm} from the "
            "weights. Merge such categories, or leave those columns out, and train again.",
            LeakWarning,
        )
    if pairs := rare_pairs(supports, degree):
        warn(f"{pairs} Degree 2 does not have this leak.", LeakWarning)


def _fingerprints(X: Matrix) -> Floats:
    """Equal for equal rows. BLAS could round the same row in two ways, so it is not used."""
    mix = np.random.default_rng(0).normal(size=X.shape[1])
    if scipy.sparse.issparse(X) or not len(X):
        return np.asarray(X @ mix)
    return np.concatenate([(X[block] * mix).sum(axis=1) for block in blocks(len(X), 8 * len(mix))])
