"""The files in the provider's data folder: jobs/ID/0, 1, … for uploads, and jobs/ID/result."""

import logging
import os
import re
import secrets
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from veilml.provider.status import ID_PATTERN

_log = logging.getLogger(__name__)


class Folder:
    def __init__(self, data: Path) -> None:
        self.root = data.resolve() / "jobs"
        self.root.mkdir(mode=0o700, exist_ok=True)

    def upload(self, job_id: str, number: int) -> Path:
        return self.root / job_id / str(number)

    def result(self, job_id: str) -> Path:
        return self.root / job_id / "result"

    @contextmanager
    def draft(self) -> Iterator[Path]:
        """A name to write to. The file is removed afterwards, unless it was kept."""
        path = self.root / f"{secrets.token_hex(16)}.part"
        try:
            yield path
        finally:
            path.unlink(missing_ok=True)

    def keep(self, draft: Path, path: Path) -> None:
        """Move a file that is on the disk, so that a power cut cannot undo the move."""
        path.parent.mkdir(exist_ok=True)
        draft.replace(path)
        if os.name == "posix":  # Elsewhere a folder cannot be opened.
            for folder in (path.parent, self.root):
                handle = os.open(folder, os.O_RDONLY)
                try:
                    os.fsync(handle)
                finally:
                    os.close(handle)

    def remove(self, job_id: str) -> None:
        with suppress(FileNotFoundError):
            shutil.rmtree(self.root / job_id)

    def sweep(self, known: Collection[str]) -> None:
        """Remove what a crash left half stored. Names that we never give are left alone."""
        for path in self.root.iterdir():
            if re.fullmatch(rf"{ID_PATTERN}\.part", path.name):
                path.unlink()
            elif re.fullmatch(ID_PATTERN, path.name) and path.name not in known:
                _log.warning("Job %s is not in the database, so its files are removed", path.name)
                self.remove(path.name)
