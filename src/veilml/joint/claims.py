"""Who learns what when parties classify together."""

from math import comb

from veilml.core.errors import LeakWarning, warn
from veilml.core.guarantee import TO_HOLDER, Guarantee, Share
from veilml.joint.agreement import Agreement
from veilml.joint.messages import Plan
from veilml.joint.tokens import TableTokens
from veilml.models.interface import Interface

_FOLLOW = "All parties follow the protocol. It is reasoned, and no cryptographer has reviewed it."
MATCHING = Guarantee(
    kind="cryptographic",
    adversary="another holder",
    hides=("The IDs that the other holder does not have.",),
    reveals=(
        "To the holder that asks: which of its IDs each other holder has, one holder at a time.",
        "To both: the number of the other's IDs.",
    ),
    assumes=(_FOLLOW, "The holder that asks lists only IDs that it has, and does not guess."),
)


def queries(agreed: Agreement, *more: str) -> Guarantee:
    each = " for each holder's columns" * (agreed.protocol == "dh" and bool(agreed.parts))
    reveals = [
        "To the querier: the label, and each holder's number of records. Many labels tell about "
        "the records, so holders keep a query budget.",
        f"To the broker: for each shuffled record, its label and its similarity to the query{each}"
        ", and the answer. So it can tell a repeated query, or one that is a record.",
        "To a holder: that there was a query, and from whom.",
    ]
    if not isinstance(agreed.tokens, TableTokens):
        reveals.append("To the broker: the norms of the query and of each record.")
        if agreed.protocol == "dh":
            reveals.append("To all: the query's length and both sides' highest counts, rounded up.")
    linked = (
        " Holders of columns know the shuffle, so with one of them it also gets each ID's label, "
        "and from enough queries the other holders' columns."
    )
    return Guarantee(
        kind="cryptographic",
        adversary="any one party: the querier, the broker or a holder",
        hides=("The query, from holders and broker.", "The records, from querier and broker."),
        reveals=(*reveals, *more),
        assumes=(
            _FOLLOW,
            "The broker sides with nobody. With a holder it recovers the query, and with the "
            "querier it can probe the records." + linked * bool(agreed.parts),
        ),
    )


def has_few_rows(width: int, plan: Plan) -> bool:
    """Whether there are as many sums for each unknown value as let Taylor weights be decomposed."""
    return 2 * comb(width + 2 * plan.degree, width) > plan.n_rows * width


def training(agreed: Agreement, plan: Plan, n_rounds: int, interface: Interface) -> Guarantee:
    known = (
        "To the coordinator: each holder's number of rows.",
        *(interface.schema.reveals() if interface.schema else ()),
    )
    if plan.epsilon is not None and plan.delta is not None:
        return Guarantee(
            kind="differential-privacy",
            adversary=f"the coordinator with up to {agreed.colluders} holder(s), and whoever "
            "receives the model",
            hides=("Any one row's values and class, at a holder that does not collude.",),
            reveals=("Patterns that many rows share.", *known),
            assumes=(
                _FOLLOW,
                "Bounds, categories, classes and settings were chosen without a look at the rows.",
                "Each person has one row at one holder. With k rows, epsilon is k times as large.",
                "Every other training adds its own epsilon and delta, and queries are not covered.",
            ),
            epsilon=plan.epsilon,
            delta=plan.delta,
            shares=(Share("three rounds of Gaussian noise", plan.epsilon, plan.delta),),
        )
    moments = (
        f"To the coordinator: the pooled moments of all rows, up to degree {2 * plan.degree}, with "
        "less weight on outer rows. They give away a row that has a category to itself, or all of "
        "whose fellows are known. Each training at another gamma or degree tells more."
    )
    reveals = [moments, *known]
    if has_few_rows(agreed.n_features, plan):
        few = f"{plan.n_rows:,} rows are few for these moments, which may then give rows away."
        warn(f"{few} Use a lower degree, or epsilon.", LeakWarning)
        reveals.insert(0, few)
    if plan.use == "exact":
        reveals.insert(
            0,
            f"To the coordinator: the pooled terms of {n_rounds} rounds. A late round changes "
            "few rows, and its terms show those rows. To the holders: each round's weights.",
        )
    reveals.append(f"{TO_HOLDER}a row, if all others are known, and whether a candidate was there.")
    return Guarantee(
        kind="obfuscation" if plan.use == "exact" else "cryptographic",
        adversary="the coordinator, and the other holders",
        hides=("Each holder's own terms: only their sum over all holders is seen.",),
        reveals=tuple(reveals),
        assumes=(
            _FOLLOW,
            "At least two holders do not side with the coordinator; it learns their sum.",
            "The rows stay the same between trainings, or the difference shows the changed ones.",
        ),
    )
