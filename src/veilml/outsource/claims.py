"""What masking hides from the provider, and what it does not."""

from dataclasses import replace

from veilml.core.guarantee import TO_HOLDER, Guarantee
from veilml.svm.kernels import Kernel
from veilml.tables.schema import Schema


def job_guarantee(kernel: Kernel, n_features: int, noise: float) -> Guarantee:
    if kernel.name == "rbf":
        geometry = (
            "The distances between all rows: the provider can work them out from the job, which "
            "fixes the table up to a rotation, a reflection and a shift."
        )
    else:
        geometry = (
            "The table up to one linear map, and so the Mahalanobis distances between all rows."
        )
    recovery = (
        f"The table itself, exactly, to a provider who knows about {n_features + 1} true rows "
        "(the number of features plus one). In trials with the Gaussian kernel that many gave "
        "back 85 to 100% of the rows, and twice as many gave nearly all."
    )
    if noise:
        recovery = (
            f"The table itself, but for noise of {noise:g} on each feature, to a provider who "
            f"knows about {n_features + 1} true rows. Rounding takes the noise off categories, and "
            "off any column whose values are far apart beside it: those come back exactly. On "
            "continuous features from -1 to 1, noise of 0.1 left 14 to 45% of the error of "
            "guessing in trials, and 0.2 left 28 to 90%. This is not differential privacy."
        )
    return Guarantee(
        kind="obfuscation",
        adversary="the provider, who sees the job and its result",
        hides=(
            "Column, category and class names, and the order of the rows.",
            "The cells' values, from a provider who only looks. There is no proof behind this.",
        ),
        reveals=(
            geometry,
            recovery,
            "Yes/no and category columns, often with no known row, though not their names.",
            "The numbers of rows, features and classes, and each row's class number and fold.",
            "The search's settings and scores.",
        ),
        assumes=(
            "The provider knows no true rows of this table, and does not attack the job.",
            "Neither the key, nor the seed, nor the unmasked model ever reaches that provider: "
            "each of them can unmask the job.",
        ),
    )


def supplement_guarantee(job: Guarantee) -> Guarantee:
    return job.revealing(
        "Added rows, as far as the job's own: their copies of the landmarks map them back to the "
        "job's mask. Also which rows were added together, and when."
    )


def query_guarantee(kernel: Kernel, n_features: int) -> Guarantee:
    job = job_guarantee(kernel, n_features, 0.0)
    geometry, recovery, columns, *_ = job.reveals
    return replace(
        job,
        adversary="the provider, who sees the masked rows and model",
        reveals=(
            geometry,
            recovery,
            columns,
            "The numbers of rows and features, the model's weights, and each row's score.",
            "To a provider that saw the model's job or another query: these rows under that mask, "
            "through the landmarks that they share. True rows known from one unmask them all.",
        ),
    )


def model_guarantee(job: Guarantee, schema: Schema | None) -> Guarantee:
    holder = (
        f"{TO_HOLDER}its landmarks, random points that show the rows' mean and "
        "spread, and weights that can betray who was in the table. Masking does not protect a "
        "released model."
    )
    learned = (
        f"{TO_HOLDER}{text[0].lower()}{text[1:]}" for text in (schema.reveals() if schema else ())
    )
    return replace(job, reveals=(*job.reveals, holder, *learned))
