"""Every feature's name, unit, definition and source. Light to import.

Each module here is named after a group and lists that group's `FEATURES`.
"""

import pkgutil
from importlib import import_module

from speechnorms.analysis.features.feature import Feature

__all__ = ["CATALOGUE", "GROUPS", "REVISION", "Feature"]

# Raise it when a change to a method moves values: norms hold for one revision only.
REVISION = 1

GROUPS: dict[str, tuple[Feature, ...]] = {
    module.name: import_module(f"{__name__}.{module.name}").FEATURES
    for module in pkgutil.iter_modules(__path__)
}
CATALOGUE: dict[str, Feature] = {
    feature.name: feature for features in GROUPS.values() for feature in features
}
