"""The BLAS operations in which the solver spends its time, in place and without the GIL.

SciPy's Python wrappers hold the GIL, so threads would take turns, and NumPy's copy each matrix
several times. SciPy also exports the routines as C functions, which ctypes calls with the GIL
released. Symmetric matrices here are kept in their upper triangle; the lower one is never read.

With a SciPy that does not export them in the expected form, its Python wrappers do the same work.
"""

import ctypes
from functools import lru_cache
from importlib import import_module
from typing import Any

import numpy as np
from scipy.linalg import blas, cho_factor, cho_solve

from veilml.core.arrays import Floats


def _routine(module: str, name: str, n_arguments: int) -> Any:
    """SciPy's C function, or None if it is not exported with 32-bit integers."""
    try:
        capsule = import_module(f"scipy.linalg.{module}").__pyx_capi__[name]
        python = ctypes.pythonapi
    except (ImportError, AttributeError, KeyError):
        return None
    get_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)
    get_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    signature = get_name(("PyCapsule_GetName", python))(capsule)
    if b"int *" not in signature:
        return None
    address = get_pointer(("PyCapsule_GetPointer", python))(capsule, signature)
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * n_arguments)(address)


_dsyrk = _routine("cython_blas", "dsyrk", 10)
_dtrsv = _routine("cython_blas", "dtrsv", 8)
_dpotrf = _routine("cython_lapack", "dpotrf", 5)
_dpotrs = _routine("cython_lapack", "dpotrs", 8)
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
    if _dsyrk is None:
        _update_grams_by_wrappers(grams, rows, counts)
        return
    batch, width = len(counts) // 2, rows.shape[1]
    source, first = _address(rows, sum(counts), width), _address(grams, batch, width, width)
    n = _integer(width)
    for run, count in enumerate(counts):
        if count:  # Fortran sees the transposes, so our upper triangle is its lower one.
            sign = _PLUS if run < batch else _MINUS
            target = first + run % batch * 8 * width**2
            _dsyrk(b"L", b"N", n, _integer(count), sign, source, n, _PLUS, target, n)
            source += 8 * count * width


def solve_positive(matrices: Floats, targets: Floats) -> None:
    """Solve positive definite systems: each target becomes its solution, each matrix its factor."""
    if _dpotrf is None or _dtrsv is None:
        _solve_by_wrappers(matrices, targets)
        return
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


def solve_for_many(matrix: Floats, targets: Floats) -> None:
    """As `solve_positive`, for one matrix and a target in each row of `targets`."""
    if _dpotrf is None or _dpotrs is None:
        factor = cho_factor(matrix.T, lower=True, overwrite_a=True, check_finite=False)
        targets[:] = cho_solve(factor, targets.T, check_finite=False).T
        return
    count, width = targets.shape
    factor, solutions = _address(matrix, width, width), _address(targets, count, width)
    n, failed = _integer(width), ctypes.c_int()
    _dpotrf(b"L", n, factor, n, ctypes.byref(failed))
    if failed.value:
        raise np.linalg.LinAlgError("Matrix is not positive definite")
    _dpotrs(b"L", n, _integer(count), factor, n, solutions, n, ctypes.byref(failed))


def _update_grams_by_wrappers(grams: Floats, rows: Floats, counts: list[int]) -> None:
    for run, part in enumerate(np.split(rows, np.cumsum(counts)[:-1])):
        if len(part):
            sign = 1.0 if run < len(grams) else -1.0
            gram = grams[run % len(grams)].T
            gram[:] = blas.dsyrk(sign, part.T, beta=1.0, c=gram, lower=True, overwrite_c=True)


def _solve_by_wrappers(matrices: Floats, targets: Floats) -> None:
    for matrix, target in zip(matrices, targets, strict=True):
        factor = cho_factor(matrix.T, lower=True, overwrite_a=True, check_finite=False)
        target[:] = cho_solve(factor, target, check_finite=False)
