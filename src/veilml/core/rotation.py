"""Random rotations, for masks and for perturbation."""

import numpy as np
from scipy.linalg import lapack

from veilml.core.arrays import Floats
from veilml.core.randomness import Entropy


def draw_rotation(width: int, entropy: Entropy) -> Floats:
    """Uniform over the orthogonal matrices: a product of random reflections (Stewart 1980).

    These are the reflections that QR would find in a Gaussian matrix, without the work of it.
    """
    vectors = np.zeros((width, width))
    vectors[~np.tri(width, k=-1, dtype=bool)] = entropy.normal(width * (width + 1) // 2)
    norms, firsts = np.linalg.norm(vectors, axis=1), vectors.diagonal().copy()
    vectors /= (firsts + np.copysign(norms, firsts))[:, None]
    rotation, _, _ = lapack.dorgqr(vectors.T, 1 + np.abs(firsts) / norms, 64 * width, overwrite_a=1)
    return np.asarray(rotation * np.copysign(1, -firsts))
