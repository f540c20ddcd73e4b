"""The flags of outsource and mask that choose a method and set it up, made from the registry."""

from dataclasses import make_dataclass
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import BadParameter, Option

import veilml
from veilml.cli.flags import as_flags
from veilml.cli.options import Searching
from veilml.core import defaults
from veilml.outsource import methods

_FLAGS = [option for option in methods.all_options().values() if option.help]


def _field(option: methods.Option) -> tuple[str, Any, Any]:
    annotation: Any
    if option.annotation == methods.COUNT_OR_AUTO:
        annotation = Annotated[str, Option(metavar="N|auto", help=option.help)]
    elif option.annotation is bool:  # Naming the flag leaves out its --no- form.
        annotation = Annotated[bool, Option("--" + option.name.replace("_", "-"), help=option.help)]
    else:
        annotation = Annotated[option.annotation, Option(help=option.help)]
    return option.name, annotation, option.default


def _method_option() -> methods.Option:
    choices = Literal[tuple(methods.METHODS)]  # type: ignore[valid-type]
    summaries = "; ".join(f"{name}: {entry.summary}" for name, entry in methods.METHODS.items())
    return methods.Option("method", defaults.OUTSOURCE_METHOD, choices, f"{summaries}.")


if TYPE_CHECKING:

    class Masking:
        method: str

else:
    Masking = make_dataclass("Masking", map(_field, [_method_option(), *_FLAGS]), frozen=True)


def method_options(masking: Masking, searching: Searching) -> dict[str, Any]:
    """The method and its options, as the library takes them."""
    given = searching.options()
    for option in _FLAGS:
        value = getattr(masking, option.name)
        if option.annotation == methods.COUNT_OR_AUTO and value.isdecimal():
            value = int(value)
        given[option.name] = value
    try:  # The library's own rule, applied early so that it counts as a mistake of usage.
        methods.select_options(masking.method, given)
    except veilml.VeilError as error:
        raise BadParameter(as_flags(str(error))) from None
    return {"method": masking.method, **given}
