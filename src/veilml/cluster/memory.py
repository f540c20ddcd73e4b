"""Letting a task reuse the memory that it frees.

Dask's nanny tells glibc to hand all but the smallest freed blocks straight back to the system. The
solver then pays a page fault for every page of every temporary array.
"""

import ctypes
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager

_TRIM, _MMAP = -1, -3  # From malloc.h.
_DASK_TRIM, _FIXED_MMAP = 65536, 128 << 10
# The values up to which glibc adapts by itself, where nobody has set one.
_OWN_TRIM, _OWN_MMAP = 64 << 20, 32 << 20


@contextmanager
def reusing_memory() -> Iterator[None]:
    """An operator's own setting is left alone."""
    if (
        os.environ.get("MALLOC_TRIM_THRESHOLD_") != str(_DASK_TRIM)
        or "MALLOC_MMAP_THRESHOLD_" in os.environ
        or platform.libc_ver()[0] != "glibc"
    ):
        yield
        return
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(_TRIM, _OWN_TRIM)
    mallopt(_MMAP, _OWN_MMAP)
    try:
        yield
    finally:
        mallopt(_TRIM, _DASK_TRIM)
        mallopt(_MMAP, _FIXED_MMAP)
