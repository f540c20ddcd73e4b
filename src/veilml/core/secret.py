"""What all of the owner's secrets share."""

from typing import Any, NoReturn

# Among the assumptions of every key's guarantee.
KEY_FILE_ASSUMPTION = (
    "Only you can read this file. It is written with mode 0600, which Windows and FAT drives "
    "ignore: there, whoever may read its folder may read it."
)


class Secret:
    """Stays out of logs and pickles. Its only way out is a key file."""

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: secret>"

    def __reduce_ex__(self, protocol: Any) -> NoReturn:
        raise TypeError("A key cannot be pickled or copied. Write it to a key file instead.")
