"""dolab: causal scenes with counterfactual ground truth, and evaluators for vision models.

The names in __init__.pyi are imported on first use, so that `import dolab` loads no torch, Numba or PyBullet.
"""

import lazy_loader

__version__ = "0.2.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
