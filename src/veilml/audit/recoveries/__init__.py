"""One module for each recovery. They see the adversary's view, and never the true table."""

import pkgutil
from importlib import import_module

from veilml.audit.recovery import Recovery


def recoveries_for(view: object) -> list[Recovery]:
    modules = (
        import_module(f"{__name__}.{found.name}") for found in pkgutil.iter_modules(__path__)
    )
    fitting = [module.RECOVERY for module in modules if isinstance(view, module.RECOVERY.view)]
    return sorted(fitting, key=lambda recovery: recovery.effort)
