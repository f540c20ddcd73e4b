"""What the adaptive search says when a job's penalty matrix has no Cholesky factor."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from veilml.core.errors import VeilError


@contextmanager
def refusing_indefinite() -> Iterator[None]:
    try:
        yield
    except np.linalg.LinAlgError:
        raise VeilError(
            "The distances among the job's landmarks are not those of any points, so the search "
            "has no solution. Scale the features and mask the table again, or pass "
            "`tuning='grid'`."
        ) from None
