"""One module for each attack. They see the adversary's view, and never the true table."""

import pkgutil
from importlib import import_module

from veilml.audit.attacks.attack import Attack


def attacks_for(view: object) -> list[Attack]:
    """The `ATTACK` of every module below this package that suits the view, cheapest first."""
    modules = (
        import_module(found.name) for found in pkgutil.walk_packages(__path__, f"{__name__}.")
    )
    attacks = [module.ATTACK for module in modules if hasattr(module, "ATTACK")]
    fitting = [attack for attack in attacks if isinstance(view, attack.view) and attack.suits(view)]
    return sorted(fitting, key=lambda attack: attack.effort)
