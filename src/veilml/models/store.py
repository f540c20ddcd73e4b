"""Saving and loading models."""

from typing import Any

from veilml.core import container
from veilml.core.errors import VeilError
from veilml.core.files import PathLike
from veilml.models.model import Model


def save(model: Any, path: PathLike) -> None:
    """Write a fitted veilml estimator, or a loaded model, to a file that holds no code."""
    plain = getattr(model, "model_", model)
    if not isinstance(plain, Model):
        raise VeilError(
            f"save takes a fitted veilml estimator or a loaded model, and this "
            f"{type(model).__name__} is neither."
        )
    container.write(plain, path)


def load(path: PathLike) -> Model:
    """Read a model file. The result predicts."""
    return container.read(Model, path)
