"""The other public objects that users may have pickled."""

from pathlib import Path

import veilml
from compat.estimators import PEOPLE, TWO, X

SAMPLES = Path(__file__).parent / "formats" / "v1"


def make_all():
    noise = veilml.Randomizer.laplace(3.0, (-1, 1))
    words = veilml.Randomizer.randomized_response(2.0, ["ill", "well"])
    published = veilml.anonymize(PEOPLE.assign(y=TWO), ["age"], sensitive="y", label="y")
    return {
        "model": veilml.load(SAMPLES / "model.veil"),
        "file_info": veilml.inspect(SAMPLES / "private.veil"),
        "provider": veilml.Provider("http://127.0.0.1:8750"),
        "randomizer": noise,
        "randomized_response": words,
        "density": veilml.reconstruct_density(noise.randomize(X[:, 0]), noise, bins=6),
        "shares": veilml.reconstruct_density(words.randomize(TWO), words),
        "publishing_report": published.report,
        "audit_report": veilml.run_audit(veilml.TaylorSVC().fit(X, TWO), X, TWO, seconds=3),
    }


def facts(name, result):
    """What its public members give."""
    readers = {
        "model": lambda: result.classes_.tolist(),
        "file_info": lambda: result.guarantee.epsilon,
        "provider": lambda: result.url,
        "randomizer": lambda: [result.kind, len(result.randomize([0.5]))],
        "randomized_response": lambda: [result.kind, len(result.randomize(["ill"]))],
        "density": lambda: [round(result.mean(), 9), len(result.to_frame())],
        "shares": lambda: list(result.categories),
        "publishing_report": lambda: result.to_dict()["rows"],
        "audit_report": lambda: [result.verdict, len(result.to_dict()["findings"])],
    }
    return readers[name]()
