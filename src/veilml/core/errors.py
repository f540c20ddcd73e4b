"""The errors and warnings that veilml raises on purpose."""

import warnings


class VeilError(ValueError):
    """Bad input. The message is one line that names the cause and, if there is one, the mend."""


class LeakError(VeilError):
    """The request was refused because it would give away rows."""


class VeilWarning(UserWarning):
    """The work went on, but the user should know something about it."""


class LeakWarning(VeilWarning):
    """The result may give away rows to whoever gets it."""


def warn(message: str, category: type[VeilWarning] = VeilWarning) -> None:
    warnings.warn(message, category, stacklevel=3)


def check_limit(what: str, count: int, limit: int, mend: str) -> None:
    if count > limit:
        raise VeilError(f"{count:,} {what} is over the limit of {limit:,}. {mend}")
