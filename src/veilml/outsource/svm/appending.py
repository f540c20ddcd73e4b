"""Masking more rows for a job that a provider already has (the dissertation's section 2.6)."""

import hashlib
import hmac
import math
from dataclasses import replace
from typing import Any

import numpy as np

from veilml.core import progress
from veilml.core.arrays import Floats, Ints, Matrix, dense
from veilml.core.errors import check_limit, collecting_warnings
from veilml.core.randomness import Entropy, generator
from veilml.learn.folds import assign_folds
from veilml.outsource.guarantees import supplement_guarantee
from veilml.outsource.key import AnyKey, BoostKey, SvmKey
from veilml.outsource.svm.linear_mask import draw_mask
from veilml.provider.methods.svm.supplements import Supplement


def mask_more(
    rows: Matrix, labels: Ints, key: AnyKey, limit_mb: int, groups: Any = None
) -> Supplement:
    order = Entropy().permutation(len(labels))
    if isinstance(key, BoostKey):  # A row's fresh v is all that RASP changes.
        masked = key.rasp.mask_rows(rows, order, key.noise, Entropy())
        copies, size = np.empty((1, 0, masked.shape[1])), len(order)
    else:
        masked, copies, size = _in_groups(rows[order], key, limit_mb)
    folds, guarantee = _folds(labels, groups, key.n_folds), supplement_guarantee(key.job_guarantee)
    added = Supplement(guarantee, key.job_id, masked, copies, size, labels[order], folds[order])
    return replace(added, tag=tag_of(added, key))


def _in_groups(rows: Matrix, key: SvmKey, limit_mb: int) -> tuple[Floats, Floats, int]:
    """Groups of under n rows each get a fresh mask, and their own copy of the landmarks."""
    (n_rows, width), entropy = rows.shape, Entropy()
    size, landmarks = max(1, width - 1), key.kernel.lift_landmarks(key.landmarks)
    n_groups = math.ceil(n_rows / size)
    check_limit(
        "MB in one upload to this provider",
        math.ceil(8 * landmarks.shape[1] * (n_rows + n_groups * len(landmarks)) / 2**20),
        limit_mb,
        f"Every {size:,} added row(s) take a copy of all landmarks, so for this many rows a new "
        "job on the whole table is far smaller.",
    )
    noisy = dense(rows) + key.noise * entropy.normal(n_rows, width)
    masked, copies = key.kernel.lift_rows(noisy, key.centre), np.empty((n_groups, *landmarks.shape))
    advance = progress.stage("Masking", n_groups)
    for at in range(n_groups):
        (matrix, inverse), group = draw_mask(masked.shape[1], entropy), masked[at * size :][:size]
        group[:], copies[at] = group @ matrix.T, landmarks @ inverse.T
        advance()
    return masked, copies, size


def tag_of(added: Supplement, key: AnyKey) -> str:
    """Only the key's holder can make it, so a provider cannot invent or alter a supplement."""
    secret = hashlib.sha256(b"veilml supplement tag 1" + key.mask.tobytes()).digest()
    arrays = added.rows, added.landmarks, added.labels, added.folds
    sizes = np.array([len(added.rows), *added.landmarks.shape, added.group_rows], dtype="<i8")
    mac = hmac.new(secret, sizes.tobytes(), "sha256")
    for array in arrays:
        mac.update(np.ascontiguousarray(array).data)
    return mac.hexdigest()


def _folds(labels: Ints, groups: Any, n_folds: int) -> Ints:
    """The job's folds are all filled already, so a few rows, or one group, are no problem."""
    rng, folds = generator(None), np.zeros_like(labels)
    if len(np.unique(np.arange(len(labels)) if groups is None else groups)) > 1:
        with collecting_warnings():
            folds = assign_folds(n_folds, labels, groups, rng)
    return np.asarray((folds + rng.integers(n_folds)) % n_folds)
