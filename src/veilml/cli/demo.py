"""demo: the real commands, shown as they run, on scikit-learn's breast cancer table."""

import os
import secrets
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from typer import Option

from veilml.core.errors import VeilError

_VEILML = (sys.executable, "-P", "-m", "veilml")
_TABLES = ("train.csv", "test.csv")


def demo(
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Keep the files in this new or empty folder.")
    ] = None,
) -> None:
    """See the main job run, on a public table."""
    with _folder(out) as folder:
        _write_tables(folder)
        environment = os.environ | {"VEILML_TOKEN": secrets.token_urlsafe()}

        def run(comment: str, command: str) -> None:
            _show(comment, command)
            arguments = [*_VEILML, *shlex.split(command)]
            if subprocess.run(arguments, cwd=folder, env=environment, check=False).returncode:
                raise VeilError(f"The demo stopped, because `veilml {command}` failed.")

        with _provider(environment) as url:
            run(
                "The owner masks the rows, and the provider searches for the best SVM.",
                f"outsource train.csv --label diagnosis --provider {url} "
                "--releasable -o model.veil",
            )
        run(
            "The model predicts without the provider.",
            "predict model.veil test.csv --proba -o predictions.csv",
        )
        print(*(folder / "predictions.csv").read_text().splitlines()[:4], "...", sep="\n")
        run("Its accuracy on the held-out rows:", "evaluate model.veil test.csv")
        run(
            "To hand the model out, the owner rewrites it as weights on Taylor features.",
            "release model.veil --data test.csv -o released.veil",
        )
        run("The released model on the held-out rows:", "evaluate released.veil test.csv")
    print(f"\nThe files are in {out}." if out else "\nPass --out DIR to keep the files.")


@contextmanager
def _folder(out: Path | None) -> Iterator[Path]:
    if out is None:
        with tempfile.TemporaryDirectory() as scratch:
            yield Path(scratch)
        return
    if out.exists() and (out.is_file() or any(out.iterdir())):
        raise VeilError(f"{out} is not an empty folder. Choose a new one, so that nothing is lost.")
    out.mkdir(parents=True, exist_ok=True)
    yield out


def _write_tables(folder: Path) -> None:
    from sklearn.datasets import load_breast_cancer
    from sklearn.model_selection import train_test_split

    data = load_breast_cancer(as_frame=True)
    table = data.data.assign(diagnosis=data.target_names[data.target])
    train, test = train_test_split(table, test_size=0.3, stratify=data.target, random_state=0)
    for name, part in zip(_TABLES, (train, test), strict=True):
        part.to_csv(folder / name, index=False)
    print("# The Wisconsin breast cancer table (Wolberg, Street and Mangasarian):")
    print(f"# {len(train)} patients in train.csv, and {len(test)} held out in test.csv.")


@contextmanager
def _provider(environment: dict[str, str]) -> Iterator[str]:
    _show("A provider starts in another process. Both sides have VEILML_TOKEN.", "serve --port 0 &")
    arguments = [*_VEILML, "serve", "--port", "0"]
    with subprocess.Popen(arguments, env=environment, stdout=subprocess.PIPE, text=True) as server:
        try:
            line = server.stdout.readline() if server.stdout else ""
            if not line:
                raise VeilError("The demo stopped, because the provider did not start.")
            print(line, end="")
            yield line.split()[-1]
        finally:
            server.terminate()


def _show(comment: str, command: str) -> None:
    print(f"\n# {comment}\n$ veilml {command}", flush=True)
