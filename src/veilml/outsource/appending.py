"""Masking more rows for a job that a provider already has."""

import hashlib
import hmac
from dataclasses import replace
from typing import Any

import numpy as np

from veilml.core.arrays import Ints, Matrix
from veilml.core.errors import collecting_warnings
from veilml.core.randomness import Entropy, generator
from veilml.learn.folds import assign_folds
from veilml.outsource.base import method_of
from veilml.outsource.guarantees import supplement_guarantee
from veilml.outsource.key import AnyKey
from veilml.provider.methods.supplements import Supplement


def mask_more(
    rows: Matrix, labels: Ints, key: AnyKey, limit_mb: int, groups: Any = None
) -> Supplement:
    order = Entropy().permutation(len(labels))
    masked, copies, size = method_of(key).mask_added(rows, order, key, limit_mb)
    folds = _folds(labels, groups, key.n_folds)
    guarantee = supplement_guarantee(key.job_guarantee)
    added = Supplement(guarantee, key.job_id, masked, copies, size, labels[order], folds[order])
    return replace(added, tag=tag_of(added, key))


def with_added_classes(key: AnyKey, whole: Any) -> AnyKey:
    """The key as if it had masked all rows of the extended job, so that all of them calibrate."""
    added = np.arange(len(key.order), len(whole.labels))
    return replace(
        key,
        order=np.append(key.order, added),
        labels=whole.labels,
        row_weights=whole.row_weights,
        job_guarantee=supplement_guarantee(key.job_guarantee),
    )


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
    rng = generator(None)
    folds = np.zeros_like(labels)
    if len(np.unique(np.arange(len(labels)) if groups is None else groups)) > 1:
        with collecting_warnings():
            folds = assign_folds(n_folds, labels, groups, rng)
    return np.asarray((folds + rng.integers(n_folds)) % n_folds)
