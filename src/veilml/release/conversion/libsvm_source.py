"""Reading the model files of LIBSVM's svm-train."""

from pathlib import Path

import numpy as np

from veilml.core.errors import VeilError
from veilml.learn.calibration import Calibration
from veilml.models.interface import Interface
from veilml.models.kinds.voting import Voting
from veilml.models.scaling import Scaling
from veilml.release.conversion.source import Source, check_kernel, pair_coefficients
from veilml.tables.io.formats.libsvm import read_libsvm


def is_libsvm_model(path: Path) -> bool:
    with path.open("rb") as stream:
        return b"svm_type" in stream.read(32)


def read_libsvm_model(path: Path) -> Source:
    lines = path.read_text("utf-8-sig", errors="replace").split("\n")
    try:
        start = [line.strip() for line in lines].index("SV") + 1
        header = {words[0]: words[1:] for words in map(str.split, lines[:start]) if words}
        if header["svm_type"][0] not in ("c_svc", "nu_svc"):
            raise VeilError(f"{path} is no classifier: its svm_type is {header['svm_type'][0]!r}.")
        check_kernel(header["kernel_type"][0])
        return _source(str(path), header, lines, start)
    except VeilError:
        raise
    except KeyError as error:
        raise VeilError(f"{path} lacks the line {error} of a LIBSVM model.") from None
    except (ValueError, IndexError, OverflowError):
        raise VeilError(f"{path} is truncated or damaged: its parts do not fit together.") from None


def _source(name: str, header: dict[str, list[str]], lines: list[str], start: int) -> Source:
    labels, counts = tuple(map(int, header["label"])), np.array(header["nr_sv"], dtype=np.int64)
    if len(labels) < 2:
        raise VeilError(f"{name} has one class only. Two are needed.")
    n_others, biases = len(labels) - 1, -np.array(header["rho"], dtype=np.float64)
    gamma = float(header["gamma"][0]) if header["kernel_type"][0] == "rbf" else None
    rows = [line.split() for line in lines[start:]]
    table = np.array([words[:n_others] for words in rows if words], dtype=np.float64).T
    if not (
        len(set(labels)) == len(counts) == int(header["nr_class"][0])
        and table.shape == (n_others, counts.sum())
        and len(biases) == len(labels) * n_others // 2
        and np.isfinite([table.sum(), biases.sum(), gamma or 0]).all()
        and (gamma or 0) >= 0
    ):
        raise ValueError("inconsistent")
    # With one coefficient left in the label's place, the rest is an ordinary LIBSVM data file.
    written = read_libsvm(name, [""] * start + [" ".join(words[n_others - 1 :]) for words in rows])
    assert written.indexed is not None
    first = 0 if (written.indexed.indices == 0).any() else 1
    vectors = written.indexed[:, first:]
    # LIBSVM's score is positive for the first label listed, and ours for the second of two.
    classes = labels[::-1] if len(labels) == 2 else labels
    calibration = _calibration(header) if len(labels) == 2 else None
    return Source(
        interface=Interface(classes, vectors.shape[1], first_index=first),
        scaling=Scaling.none(vectors.shape[1]),
        vectors=vectors,
        coefficients=pair_coefficients(table, counts),
        biases=biases,
        gamma=gamma,
        voting=Voting() if len(labels) > 2 else None,
        calibration=calibration,
        loses_probabilities="probA" in header and calibration is None,
    )


def _calibration(header: dict[str, list[str]]) -> Calibration | None:
    """LIBSVM gives its first label the probability 1 / (1 + exp(A · score + B))."""
    if "probA" not in header:
        return None
    (a,), (b,) = map(float, header["probA"]), map(float, header["probB"])
    # A threshold needs a probability that rises with the score.
    return Calibration((-a,), (-b,)) if np.isfinite([a, b]).all() and a < 0 else None
