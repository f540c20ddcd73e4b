"""Finding a column that tells what a generalised one hides, as a code tells its category."""

import numpy as np
import pandas as pd

from veilml.core.arrays import Ints
from veilml.publish.groups import classes_of
from veilml.tables.domain import Domain

_SAMPLE_ROWS = 20_000
# The share of the labels' wrong guesses that the other column must mend.
_MENDED, _LEAST_MISSES = 0.8, 10
# Values that hardly repeat would fix any other column, and a rank correlation that nearly does.
_LEAST_REPEATS, _IN_STEP = 3, 0.995


def gives_away(other: Domain, hidden: Domain, labels: Ints) -> bool:
    """Whether `other` tells the true values of a generalised column far better than its labels."""
    rows = np.random.default_rng(0).choice(len(labels), min(len(labels), _SAMPLE_ROWS), False)
    true, labels, clue = hidden.codes[rows], labels[rows], other.codes[rows]
    n_clues, n_pairs = len(np.unique(clue)), len(np.unique(clue * len(hidden) + true))
    if n_clues == n_pairs and _LEAST_REPEATS * n_clues <= len(rows):
        return True
    both, _ = classes_of([(labels, int(labels.max()) + 1), (clue, len(other))], len(rows))
    misses, left = _misses(labels, true), min(_misses(clue, true), _misses(both, true))
    if misses >= _LEAST_MISSES and left <= (1 - _MENDED) * misses:
        return True
    # A date of birth gives the age away, though no two rows share one.
    if not (other.is_ordered and hidden.is_ordered and len(rows) >= 20):
        return False
    pairs = pd.DataFrame({"true": hidden.numbers[true], "clue": other.numbers[clue]})
    return bool(abs(pairs.corr("spearman").iloc[0, 1]) > _IN_STEP)


def narrows(other: Domain, hidden: Domain, labels: Ints) -> bool:
    """Whether `other` follows from the true value and splits its labels, as a city a postcode's."""

    def n_pairs(codes: Ints) -> int:
        return len(pd.unique(codes * len(other) + other.codes))

    is_fixed = _LEAST_REPEATS * len(hidden) <= len(labels) and n_pairs(hidden.codes) == len(hidden)
    return is_fixed and n_pairs(labels) > len(pd.unique(labels))


def _misses(clues: Ints, values: Ints) -> int:
    """Rows whose value is not the commonest with their clue. One row alone proves nothing."""
    cells = pd.DataFrame({"clue": clues, "value": values}).value_counts()
    most = cells.groupby("clue").max()
    return int(len(values) - most[most > 1].sum())
