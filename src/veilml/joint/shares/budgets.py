"""What a holder remembers of each kept model: who was in its training, and its queries so far."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar, Literal

import numpy as np
from filelock import FileLock

from veilml.core import container
from veilml.core.arrays import Bytes
from veilml.core.errors import LeakError, VeilError, check_rules
from veilml.core.files import atomic_write, lock_beside, real_path
from veilml.core.guarantee import Guarantee
from veilml.privacy.ledger import check_one_name

_MARK_BYTES = 16
_ACCOUNT = Guarantee(
    "none",
    "whoever reads it",
    reveals=(
        "A kept model's number of queries, and in a split by columns its number of rows.",
        "With the holder's key, whether a given ID was in the training.",
    ),
)


@dataclass(frozen=True, eq=False, repr=False)
class ModelAccount:
    KIND: ClassVar[str] = container.LEDGER_KIND

    model_id: str
    # `Layout.context` at the time of training.
    context: str
    # A keyed hash of each ID that was in the training.
    trained: Bytes
    spent: int = 0
    guarantee: Guarantee = _ACCOUNT
    type: Literal["model queries"] = "model queries"

    def __post_init__(self) -> None:
        is_whole = self.trained.shape[1:] == (_MARK_BYTES,) and self.spent >= 0
        check_rules("model's account", {"it needs its IDs and its count": is_whole})

    def describe(self) -> dict[str, Any]:
        return {"model_id": self.model_id, "queries": self.spent}


class ModelBudgets:
    """One file for each model, in a folder beside the holder's counts. Without it, no consent."""

    def __init__(self, counts: Path, max_queries: int, context: str, secret: bytes) -> None:
        counts = real_path(counts)
        self._folder = counts.with_name(f"{counts.name}.models")
        self._max_queries = max_queries
        self._context = context
        self._secret = secret

    def check_is_new(self, model_id: str) -> None:
        """Or a second training under one ID could wipe the first one's account."""
        if self._path(model_id).exists():
            raise VeilError("It has taken part in a training with this id already.")

    def open(self, model_id: str, ids: Sequence[str]) -> None:
        self._folder.mkdir(mode=0o700, exist_ok=True)
        marks = np.frombuffer(b"".join(sorted(self._marks(model_id, ids))), np.uint8)
        with FileLock(lock_beside(self._path(model_id))):
            self.check_is_new(model_id)
            self._write(ModelAccount(model_id, self._context, marks.reshape(-1, _MARK_BYTES)))

    def check(self, model_id: str, count: int) -> ModelAccount:
        path = self._path(model_id)
        if not path.exists():
            raise LeakError(
                "It has no account of this model, so it cannot count queries to it. It took no "
                "part in the training, or has started with other `counts`."
            )
        check_one_name(path)
        account = container.read(ModelAccount, path, "Its account of this model")
        if (account.model_id, account.context) != (model_id, self._context):
            raise VeilError("This model was trained with another schema, other holders or servers.")
        if count > (left := self._max_queries - account.spent):
            raise LeakError(
                f"This needs {count:,} of the model's budget, which has {max(left, 0):,} of "
                f"{self._max_queries:,} left for all queriers. It would have to start with a "
                "higher `max_model_queries`."
            )
        return account

    def charge(self, model_id: str, count: int) -> None:
        with FileLock(lock_beside(self._path(model_id))):
            account = self.check(model_id, count)
            self._write(replace(account, spent=account.spent + count))

    def in_training(self, account: ModelAccount, ids: Sequence[str]) -> list[str]:
        trained = {mark.tobytes() for mark in account.trained}
        marks = self._marks(account.model_id, ids)
        return [text for text, mark in zip(ids, marks, strict=True) if mark in trained]

    def _marks(self, model_id: str, ids: Sequence[str]) -> list[bytes]:
        texts = (f"{model_id} {text}".encode(errors="surrogatepass") for text in ids)
        return [
            hashlib.blake2b(text, key=self._secret, digest_size=_MARK_BYTES).digest()
            for text in texts
        ]

    def _path(self, model_id: str) -> Path:
        """The messages allow only hexadecimal digits in an id."""
        return self._folder / f"{model_id}.veil"

    def _write(self, account: ModelAccount) -> None:
        with atomic_write(self._path(account.model_id)) as stream:
            stream.write(container.encode(account))
