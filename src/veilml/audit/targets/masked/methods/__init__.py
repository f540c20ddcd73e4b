"""How each outsourcing method's job is audited. A module joins by defining `METHOD`."""

import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from veilml.audit.attacks.views import Codebook
from veilml.audit.mitigations import Retraining
from veilml.audit.scoring.truth import Truth
from veilml.core.arrays import Ints
from veilml.core.errors import VeilError


@dataclass(frozen=True)
class MaskedMethod:
    """Each function takes the job first."""

    job_type: type
    # The shape (n_rows, n_features) of the table that the job was made from.
    shape: Callable[[Any], tuple[int, int]]
    # What the provider sees. Its type selects the attacks.
    view: Callable[[Any, Codebook], object]
    # Each job row's place in the table, with the key if there is one. None if that cannot be told.
    order: Callable[[Any, Truth, Any], Ints | None]
    retraining: Callable[[Any], Retraining]
    # Whether the owner may have encoded the rows before masking them.
    may_be_encoded: Callable[[Any], bool] = lambda job: False


def masked_methods() -> list[MaskedMethod]:
    modules = pkgutil.iter_modules(__path__, f"{__name__}.")
    return [import_module(module.name).METHOD for module in modules]


def method_of(job: object) -> MaskedMethod:
    for method in masked_methods():
        if type(job) is method.job_type:
            return method
    raise VeilError(f"The audit has no attacks on a job of the type {type(job).__name__}.")
