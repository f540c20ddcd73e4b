"""Saving, loading and exporting models."""

from pathlib import Path
from typing import Any

from veilml.core import container
from veilml.core.errors import VeilError
from veilml.core.extras import require
from veilml.core.files import PathLike, atomic_write
from veilml.models.model import Model


def save(model: Any, path: PathLike) -> None:
    """Write a fitted veilml estimator, or a loaded model, to a file that holds no code."""
    container.write(plain_model(model, "save"), path)


def load(path: PathLike) -> Model:
    """Read a model file. The result predicts."""
    return container.read(Model, path)


def export_onnx(model: Any, path: PathLike) -> None:
    """Write a fitted veilml estimator, or a loaded model, as ONNX with its preprocessing."""
    plain = plain_model(model, "export_onnx")
    require("onnx", "onnx")
    from veilml.models.onnx.export import to_onnx

    container.check_not_key(Path(path))
    container.check_loadable(plain)
    with atomic_write(Path(path)) as stream:
        stream.write(to_onnx(plain).SerializeToString())


def plain_model(model: Any, caller: str) -> Model:
    plain = getattr(model, "model_", model)
    if not isinstance(plain, Model):
        raise VeilError(
            f"{caller} takes a fitted veilml estimator or a loaded model, and this "
            f"{type(model).__name__} is neither."
        )
    return plain
