"""Classification on sensitive tables, with the leak measured.

The names in `__init__.pyi` are the public interface; every module is internal. They load on first
use, so that the command line starts without NumPy or scikit-learn.
"""

import lazy_loader

from veilml import _moved

__version__ = "0.1.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

_moved.install()
