"""SEAL's objects as bytes. TenSEAL serializes through files only; no secret key takes this way."""

import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from tenseal import sealapi

from veilml.core.arrays import Bytes
from veilml.core.errors import VeilError
from veilml.crypto.seal.sealed import Sealed


def save(ciphertexts: Iterable[Any]) -> Sealed:
    parts: list[Bytes] = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "ciphertext")
        for ciphertext in ciphertexts:
            ciphertext.save(str(path))
            parts.append(np.fromfile(path, np.uint8))
            path.unlink()  # Some file systems flush to the disk when a file is overwritten.
    return Sealed.of(parts)


def load(parts: Iterable[Bytes], context: Any, kind: Any = sealapi.Ciphertext) -> Iterator[Any]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "ciphertext")
        for part in parts:
            part.tofile(path)
            loaded = kind()
            try:
                loaded.load(context, str(path))
            except (ValueError, RuntimeError):
                raise VeilError("A ciphertext is damaged, or has other parameters.") from None
            path.unlink()
            yield loaded
