"""The random linear mask: rows go out as M·x and landmarks as M⁻ᵀ·r, so x·r survives."""

import numpy as np

from veilml.core import progress
from veilml.core.arrays import Floats, Ints, Matrix, blocks, dense
from veilml.core.randomness import Entropy
from veilml.core.rotation import draw_rotation
from veilml.core.threads import map_threads, serial_blas
from veilml.learn.svm.kernels import Kernel

# Singular values run from 1/3 to 3: far from a rotation, yet losing under one digit.
_STRETCH = 3.0


def draw_mask(width: int, entropy: Entropy) -> tuple[Floats, Floats]:
    """M and M⁻ᵀ, as two uniform random rotations with a random stretch between them."""
    with serial_blas():
        left, right = draw_rotation(width, entropy), draw_rotation(width, entropy)
    stretch = _STRETCH ** (2 * entropy.uniform(width) - 1)
    return (left * stretch) @ right, (left / stretch) @ right


def in_units_of(landmarks: Floats, matrix: Floats, inverse: Floats) -> tuple[Floats, Floats]:
    """The Gaussian kernel's mask, for features that may be far from 1 in size.

    A lifted row holds x, 1 and ‖x‖². Mixing them would round away the small ones, so the mask first
    brings them to one size. For features that are scaled already, it is unchanged.
    """
    size = np.sqrt(np.square(landmarks).sum(axis=1).mean())
    unit = 16.0 ** np.trunc(np.log2(size) / 4) if 1e-60 < size < 1e60 else 1.0
    sizes = np.append(np.full(landmarks.shape[1], unit), [1.0, unit**2])
    return matrix / sizes, inverse * sizes


def mask_rows(
    rows: Matrix,
    order: Ints,
    center: Floats,
    kernel: Kernel,
    mask: Floats,
    noise: float,
    entropy: Entropy,
) -> Floats:
    """Each row in `order`, centered, with its noise, lifted and masked; a block at a time."""
    masked = np.empty((len(order), len(mask)))
    parts = list(blocks(len(order), len(mask)))
    advance = progress.stage("Masking", len(parts))

    def work(part: slice) -> None:
        block = dense(rows[order[part]])
        if noise:
            block += noise * entropy.normal(*block.shape)
        np.matmul(kernel.lift_rows(block, center), mask.T, out=masked[part])
        advance()

    map_threads(work, parts)
    return masked
