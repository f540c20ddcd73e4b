"""The options of outsource and mask that choose a method and set it up."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import BadParameter, Option

from veilml.cli.options import Searching
from veilml.core import defaults

if TYPE_CHECKING:
    from veilml.outsource.key import AnyKey
    from veilml.provider.methods.kinds import AnyJob
    from veilml.tables.training import Training

_SVM_ONLY = ("kernel", "degree", "coef0", "landmarks", "n_landmarks", "releasable")
_BOOST_ONLY = ("base", "rounds", "n_queries", "order_preserving")


@dataclass(frozen=True)
class Masking:
    method: Annotated[
        Literal["svm", "boost", "geometric"],
        Option(help="An SVM under a linear mask, PerturBoost, or an SVM under a rotation."),
    ] = "svm"
    noise: Annotated[
        float | None,
        Option(
            help="Standard deviation of noise on each feature. If not given, "
            f"{defaults.GEOMETRIC_NOISE} for geometric, else 0."
        ),
    ] = None
    kernel: Annotated[
        Literal["rbf", "linear", "poly", "sigmoid"], Option(help="rbf is the Gaussian kernel.")
    ] = "rbf"
    degree: Annotated[int, Option(help="The degree of the poly kernel.")] = 3
    coef0: Annotated[
        float | None, Option(help="The constant of poly (default 1) or sigmoid (default 0).")
    ] = None
    landmarks: Annotated[
        Literal["normal", "uniform"], Option(help="How the landmarks are drawn.")
    ] = "normal"
    n_landmarks: Annotated[
        str, Option(metavar="N|auto", help="With auto, cross-validation decides.")
    ] = "auto"
    releasable: Annotated[
        bool, Option("--releasable", help="Keep gamma at most 1/n, where `release` is accurate.")
    ] = False
    base: Annotated[
        Literal["linear", "stump"], Option(help="For boost: the kind of random classifier.")
    ] = "linear"
    rounds: Annotated[
        str, Option(metavar="N|auto", help="For boost. With auto, cross-validation decides.")
    ] = "auto"
    n_queries: Annotated[
        int, Option(help="For boost: how many random classifiers to pick from.")
    ] = defaults.QUERIES
    order_preserving: Annotated[
        bool, Option("--order-preserving", help="For stumps: bend each column before masking.")
    ] = False

    def check(self, searching: Searching) -> None:
        """An option of another method would be ignored, which its user does not expect."""
        others = _SVM_ONLY if self.method == "boost" else _BOOST_ONLY
        stray = [name for name in others if getattr(self, name) != getattr(Masking, name)]
        if self.method == "boost":
            stray += ["C"] * (searching.c is not None) + ["gamma"] * (searching.gamma is not None)
        for name in stray:
            mend = "Leave it out." if self.method == "boost" else "Add --method boost."
            flag = "-C" if name == "C" else "--" + name.replace("_", "-")
            raise BadParameter(f"{flag} does not apply to --method {self.method}. {mend}")

    def mask(self, training: "Training", searching: Searching) -> tuple["AnyJob", "AnyKey"]:
        from veilml.models.interface import Interface
        from veilml.outsource.boost import masking
        from veilml.outsource.settings import SvmSettings
        from veilml.outsource.svm import masking as owner
        from veilml.tables.training import check_every_class_has_rows

        check_every_class_has_rows(training)
        interface = Interface.of_schema(training.schema)
        data, given = (
            (training.features, training.labels, interface),
            searching.arguments(interface),
        )
        usual = defaults.GEOMETRIC_NOISE * (self.method == "geometric")
        given["noise"] = usual if self.noise is None else self.noise
        if self.method == "boost":
            del given["C"], given["gamma"]
            settings = masking.BoostSettings(**given, **self._values(_BOOST_ONLY))
            return masking.mask(*data, settings, training.groups)
        svm = SvmSettings(method=self.method, **given, **self._values(_SVM_ONLY))
        return owner.mask(*data, svm, training.groups)

    def _values(self, names: tuple[str, ...]) -> dict[str, Any]:
        """An option that takes a count or "auto" comes as text."""
        values = {name: getattr(self, name) for name in names}
        return {
            name: int(value) if isinstance(value, str) and value.isdecimal() else value
            for name, value in values.items()
        }
