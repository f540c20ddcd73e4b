"""Record what a release offers, for the tests that hold later versions to it.

Run it once, on the released commit: python tests/compat/record.py COMMIT
"""

import json
import pickle
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parent))

from support.processes import Server  # noqa: E402

from compat import estimators, results, surface  # noqa: E402


def record_results(folder):
    made = results.make_all()
    content = {name: (result, results.facts(name, result)) for name, result in made.items()}
    (folder / "results.pkl").write_bytes(pickle.dumps(content, protocol=5))


def record(release):
    folder = HERE / "releases" / release
    folder.mkdir(parents=True)  # A release that is recorded already must stay as it is.
    record_results(folder)
    answers = {}
    for name, (estimator, takes) in estimators.fit_all().items():
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(estimator, protocol=5))
        answers[name] = {
            "takes": takes,
            "answers": estimators.answers(estimator, takes),
            "attributes": sorted(key for key in vars(estimator) if not key.startswith("_")),
        }
    with tempfile.TemporaryDirectory() as data, Server(Path(data, "data")) as server:
        openapi = server.http.get("/openapi.json").json()
    records = {
        "python": surface.python_names(),
        "commands": surface.commands(),
        "routes": surface.routes(openapi),
        "fingerprints": surface.fingerprints(),
        "pickles": answers,
    }
    for name, content in records.items():
        lines = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in content.items())
        (folder / f"{name}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    record(sys.argv[1])
