"""The rows of a Gaussian job up to a rigid motion, from the cone that its landmarks lie on.

Each landmark is at distance 0 from itself, which after the mask reads sᵀQs = 0 for one unknown Q.
Enough landmarks fix Q but for a factor. Q then gives the products of centered landmarks, and Q⁻¹
those of centered rows. This holds even where the landmarks leave the span of the rows.
"""

import numpy as np

from veilml.audit.attacks.views import MaskedView
from veilml.core.arrays import Floats

_MOST_UNKNOWNS = 2000


def rows_by_landmarks(view: MaskedView) -> Floats | None:
    """From landmarks that are sent under both masks. None if they do not span the rows.

    The linear map from one form to the other turns any row into a landmark, and so gives its
    distance to every other row.
    """
    as_rows = view.landmarks_as_rows
    if as_rows is None:
        return None
    inverse = np.linalg.pinv(as_rows, 1e-11)
    outside = view.rows - view.rows @ (inverse @ as_rows)
    if np.linalg.norm(outside) > 1e-7 * np.linalg.norm(view.rows):
        return None
    return _factor(view.rows, inverse @ view.landmarks)[0]


def rows_by_cone(view: MaskedView) -> Floats | None:
    """None if the landmarks do not fix Q."""
    width = view.landmarks.shape[1]
    i, j = np.triu_indices(width)
    if len(i) > min(len(view.landmarks), _MOST_UNKNOWNS):
        return None
    landmarks, back = np.linalg.qr(view.landmarks)
    rows, some = view.rows @ back.T, landmarks[: 2 * len(i)]
    _, values, axes = np.linalg.svd(some[:, i] * some[:, j], full_matrices=False)
    if values[-2] < 1e4 * values[-1]:
        return None
    cone = np.zeros((width, width))
    cone[i, j] = axes[-1]
    cone += cone.T
    # A landmark's mean squared distance to the rows is its own square, plus an affine term.
    points, sign = _factor(landmarks, cone)
    terms = np.column_stack([np.vecdot(points, points), points, np.ones(len(points))])
    factor = np.linalg.lstsq(terms, -2 * landmarks @ rows.mean(axis=0))[0][0]
    return _factor(rows, np.linalg.inv(sign * factor * cone))[0]


def _factor(vectors: Floats, form: Floats) -> tuple[Floats, float]:
    """Points whose products are those of the centered vectors under ±form, and that sign."""
    basis, triangle = np.linalg.qr(vectors - vectors.mean(axis=0))
    values, axes = np.linalg.eigh(triangle @ form @ triangle.T)
    sign = float(np.sign(values.sum()))
    kept = sign * values > 1e-9 * np.abs(values).max()
    return basis @ axes[:, kept] * np.sqrt(sign * values[kept]), sign
