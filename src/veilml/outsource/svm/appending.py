"""Masking rows that are added to an SVM job (Lin 2011, section 2.6)."""

import math

import numpy as np

from veilml.core import progress
from veilml.core.arrays import Floats, Matrix, dense
from veilml.core.errors import check_limit
from veilml.core.randomness import Entropy
from veilml.outsource.key import SvmKey
from veilml.outsource.svm.linear_mask import draw_mask, in_units_of


def mask_in_groups(rows: Matrix, key: SvmKey, limit_mb: int) -> tuple[Floats, Floats, int]:
    """Groups of under n rows each get a fresh mask, and their own copy of the landmarks.

    An adaptive job has too many landmarks for that, so its added rows are one group. More masks
    would hide nothing more.
    """
    n_rows, width = rows.shape
    entropy = Entropy()
    size = max(1, n_rows if key.adaptive_scoring else width - 1)
    landmarks = key.kernel.lift_landmarks(key.landmarks)
    n_groups = math.ceil(n_rows / size)
    fix = "Add fewer rows at a time."
    if n_groups > 1:
        fix = (
            f"Every {size:,} added row(s) take a copy of all landmarks, so for this many rows a "
            "new job on the whole table is far smaller."
        )
    upload_mb = math.ceil(8 * landmarks.shape[1] * (n_rows + n_groups * len(landmarks)) / 2**20)
    check_limit("MB in one upload to this provider", upload_mb, limit_mb, fix)
    noisy = dense(rows) + key.noise * entropy.normal(n_rows, width)
    masked = key.kernel.lift_rows(noisy, key.centre)
    copies = np.empty((n_groups, *landmarks.shape))
    advance = progress.stage("Masking", n_groups)
    for index in range(n_groups):
        matrix, inverse = draw_mask(masked.shape[1], entropy)
        if key.adaptive_scoring:
            matrix, inverse = in_units_of(key.landmarks, matrix, inverse)
        group = masked[index * size :][:size]
        group[:] = group @ matrix.T
        copies[index] = landmarks @ inverse.T
        advance()
    return masked, copies, size
