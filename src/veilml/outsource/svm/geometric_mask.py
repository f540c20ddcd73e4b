"""Geometric perturbation (Chen and Liu): rows and landmarks both go out as R·x + t.

On the kernel's lifted vectors that motion is linear, so it is one more mask M, and the provider's
search needs no change.
"""

import numpy as np

from veilml.core.arrays import Floats
from veilml.core.randomness import Entropy
from veilml.core.rotation import draw_rotation
from veilml.core.threads import serial_blas
from veilml.learn.svm.kernels import Kernel


def draw_motion(kernel: Kernel, n_features: int, entropy: Entropy) -> tuple[Floats, Floats]:
    """M and M⁻ᵀ. A translation would change dot products, so only the Gaussian kernel gets one."""
    with serial_blas():
        rotation = draw_rotation(n_features, entropy)
    if kernel.name != "rbf":
        return rotation, rotation
    shift, matrix = 2 * entropy.uniform(n_features) - 1, np.eye(n_features + 2)
    # (x, 1, −½‖x‖²) becomes (y, 1, −½‖y‖²), for y = R·x + t.
    matrix[:-2, :-2], matrix[:-2, -2] = rotation, shift
    matrix[-1, :-2], matrix[-1, -2] = -shift @ rotation, -0.5 * shift @ shift
    # Landmarks have their last two entries the other way round.
    swapped = [*range(n_features), n_features + 1, n_features]
    return matrix, matrix[np.ix_(swapped, swapped)]
