"""What differential privacy promises of a model."""

from math import exp

from veilml.core.guarantee import Guarantee, Share
from veilml.privacy.budget import OPENDP_ASSUMPTION


def private_guarantee(
    epsilon: float, delta: float, shares: tuple[Share, ...], n_rows: int
) -> Guarantee:
    odds = (
        f"{exp(epsilon):.3g}" if epsilon < 20 else f"exp({epsilon:g}), which bounds next to nothing"
    )
    slack = f" The bound has a slack of {delta:g} in probability." if delta else ""
    return Guarantee(
        kind="differential-privacy",
        adversary="whoever receives the model, even one who knows all the other rows",
        hides=(
            "Any one row's values and class. Replacing a row changes the probability of any "
            f"model by at most a factor of {odds}.{slack}",
        ),
        reveals=(
            f"The number of rows, {n_rows:,}, and the declared columns, bounds and classes.",
            "Patterns that many rows share. They can tell about a person, in the table or not.",
        ),
        assumes=(
            "Bounds, categories, classes and settings were chosen without a look at these rows.",
            "Each person has one row. With k rows, epsilon is k times as large.",
            "Every other fit on these rows adds its own epsilon and delta.",
            "The receiver does not see how long the fit took, or an error on the file's layout.",
            "Floating-point rounding stays within the margin that the solver leaves for it.",
            OPENDP_ASSUMPTION,
        ),
        epsilon=epsilon,
        delta=delta,
        shares=shares,
    )
