"""Goal: rows. Knows: the file. It opens the file and reads."""

import numpy as np

from veilml.audit.attacks.attack import Attack, Given, Knowledge, Rows
from veilml.audit.attacks.views import ModelView
from veilml.audit.clock import Clock


def recover(view: ModelView, given: Given, clock: Clock) -> Rows:
    doubt = (
        f"The file holds {view.n_held:,} training rows, or means of a few. Any that are not "
        "counted here are means, in other units or columns, of another table, or so coarse that "
        "others share them."
    )
    return Rows(np.unique(view.stored, axis=0), doubt=doubt if view.n_held else "")


ATTACK = Attack(
    "stored_rows",
    "Rows stored in the file",
    ModelView,
    Knowledge.NOTHING,
    recover,
    "Do not hand this file out. Convert an SVM with `veilml.convert_svc`, or train a model that "
    "stores no rows with `veilml.train`.",
    is_attack=False,
)
