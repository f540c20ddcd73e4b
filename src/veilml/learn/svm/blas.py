"""The two BLAS operations in which the solver spends its time, in place and without the GIL.

SciPy's Python wrappers hold the GIL, so threads would take turns, and NumPy's copy each matrix
several times. SciPy also exports the routines as C functions, which ctypes calls with the GIL
released. Symmetric matrices here are kept in their upper triangle; the lower one is never read.
"""

import ctypes
from functools import lru_cache
from typing import Any

import numpy as np
from scipy.linalg import cython_blas, cython_lapack

from veilml.core.arrays import Floats


def _routine(module: Any, name: str, n_arguments: int) -> Any:
    capsule = module.__pyx_capi__[name]
    get_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)
    get_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    signature = get_name(("PyCapsule_GetName", ctypes.pythonapi))(capsule)
    if b"int *" not in signature:
        raise ImportError("veilml needs a SciPy whose cython_blas takes 32-bit integers.")
    address = get_pointer(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, signature)
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * n_arguments)(address)


_dsyrk = _routine(cython_blas, "dsyrk", 10)
_dtrsv = _routine(cython_blas, "dtrsv", 8)
_dpotrf = _routine(cython_lapack, "dpotrf", 5)
_PLUS, _MINUS = ctypes.byref(ctypes.c_double(1)), ctypes.byref(ctypes.c_double(-1))


@lru_cache(maxsize=4096)
def _integer(value: int) -> Any:
    return ctypes.byref(ctypes.c_int(value))


def _address(array: Floats, *shape: int) -> int:
    if array.dtype != np.float64 or array.shape != shape:
        raise TypeError(f"expected a float64 array of shape {shape}")
    # from_buffer refuses an array that is read-only or not in C order.
    return ctypes.addressof(ctypes.c_char.from_buffer(array.data))


def update_grams(grams: Floats, rows: Floats, counts: list[int]) -> None:
    """Add RᵀR to each gram in turn, then subtract it from each; R is the next `count` rows."""
    if not len(rows):
        return
    batch, width = len(counts) // 2, rows.shape[1]
    source, first = _address(rows, sum(counts), width), _address(grams, batch, width, width)
    n = _integer(width)
    for run, count in enumerate(counts):
        if count:  # Fortran sees the transposes, so our upper triangle is its lower one.
            sign, target = _PLUS if run < batch else _MINUS, first + run % batch * 8 * width**2
            _dsyrk(b"L", b"N", n, _integer(count), sign, source, n, _PLUS, target, n)
            source += 8 * count * width


def solve_positive(matrices: Floats, targets: Floats) -> None:
    """Solve positive definite systems: each target becomes its solution, each matrix its factor."""
    batch, width = targets.shape
    matrix, target = _address(matrices, batch, width, width), _address(targets, batch, width)
    n, one, failed = _integer(width), _integer(1), ctypes.c_int()
    for _ in range(batch):
        _dpotrf(b"L", n, matrix, n, ctypes.byref(failed))
        if failed.value:
            raise np.linalg.LinAlgError("Matrix is not positive definite")
        _dtrsv(b"L", b"N", b"N", n, matrix, n, target, one)
        _dtrsv(b"L", b"T", b"N", n, matrix, n, target, one)
        matrix, target = matrix + 8 * width * width, target + 8 * width
