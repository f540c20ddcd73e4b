"""The provider's arithmetic: forms of one degree, on encrypted entries, by Horner's rule.

A form has a weight for each product zᵢzⱼ… with i ≤ j ≤ …, in lexicographic order.
"""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from tenseal import sealapi

from veilml.core.arrays import Floats
from veilml.core.errors import VeilError
from veilml.crypto.seal import ckks, serial
from veilml.crypto.seal.parameters import Parameters
from veilml.crypto.seal.sealed import Sealed


def evaluate(
    entries: Sealed, width: int, parameters: Parameters, weights: Floats | Sealed, n_forms: int
) -> Sealed:
    """From `width` ciphertexts for each batch of rows, one for each form and batch."""
    loaded = _fresh(entries, parameters)
    batches = [list(islice(loaded, width)) for _ in range(len(entries) // width)]
    evaluator = sealapi.Evaluator(ckks.context(parameters))
    clear = not isinstance(weights, Sealed)
    factors = (
        _fresh(weights, parameters) if isinstance(weights, Sealed) else _plain(weights, parameters)
    )

    def form(left: int, first: int) -> list[Any]:
        """For each batch, the sum of the terms of degree `left` in the entries from `first` on."""
        sums: list[Any] = []
        multiply = evaluator.multiply_plain if clear and left == 1 else evaluator.multiply
        for entry in range(first, width):
            rest = [next(factors)] * len(batches) if left == 1 else form(left - 1, entry)
            for number, (batch, factor) in enumerate(zip(batches, rest, strict=True)):
                term = sealapi.Ciphertext()
                multiply(batch[entry], factor, term)
                if entry == first:
                    sums.append(term)
                else:
                    evaluator.add_inplace(sums[number], term)
        return sums

    try:
        return serial.save(total for _ in range(n_forms) for total in form(parameters.degree, 0))
    except (ValueError, RuntimeError) as error:
        raise VeilError(f"The encrypted query cannot be evaluated: {error}") from None


def _fresh(sealed: Sealed, parameters: Parameters) -> Iterator[Any]:
    for ciphertext in ckks.load(sealed, parameters):
        if ciphertext.size() != 2 or ciphertext.scale != parameters.scale:
            raise VeilError("A ciphertext is not a fresh one.")
        yield ciphertext


def _plain(weights: Floats, parameters: Parameters) -> Iterator[Any]:
    encoder = sealapi.CKKSEncoder(ckks.context(parameters))
    scale = parameters.scale
    for weight in weights.ravel().tolist():
        plain = sealapi.Plaintext()
        # SEAL refuses a product with zero, so that becomes the least weight that it can encode.
        encoder.encode(weight if abs(weight) * scale > 1 else 1 / scale, scale, plain)
        yield plain
