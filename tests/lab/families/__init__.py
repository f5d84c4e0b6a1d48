"""The cases, one module per family. Every module here is found by itself."""

import importlib
import pkgutil

from ..cases import Case, Declaration, Healthy

DECLARATIONS = {
    declared.name: declared
    for module in pkgutil.iter_modules(__path__)
    for declared in vars(importlib.import_module(f"{__name__}.{module.name}")).values()
    if isinstance(declared, Declaration)
}
CASES = [each for each in DECLARATIONS.values() if isinstance(each, Case)]
HEALTHY = [each for each in DECLARATIONS.values() if isinstance(each, Healthy)]
