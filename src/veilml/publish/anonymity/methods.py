"""The registry of anonymization methods. It loads no NumPy, since ``help`` lists it.

To add a method, write a module with a `Method`, and give its import path in `METHODS`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any

METHODS = {
    "optimal": "veilml.publish.anonymity.full_domain:OPTIMAL",
    "mondrian": "veilml.publish.anonymity.local_recoding:MONDRIAN",
    "datafly": "veilml.publish.anonymity.full_domain:DATAFLY",
}


@dataclass(frozen=True)
class Method:
    """A way to generalize a table. What it finds is verified by code that it does not share."""

    # Takes a `generalize.Task`, and returns a `generalize.Generalized`.
    search: Callable[[Any], Any]
    # What its labels reveal. This sentence goes into the table's guarantee.
    leakage: str
    # Whether it reads the argument `loss`, which is otherwise refused.
    takes_loss: bool = False


def load_method(name: str) -> Method:
    method: Method = resolve_name(METHODS[name])
    return method
