"""A package whose files register what they define, so that adding one touches no list."""

import pkgutil
from collections.abc import Iterable
from importlib import import_module


def import_modules(package: str, path: Iterable[str]) -> None:
    for module in pkgutil.iter_modules(path):
        import_module(f"{package}.{module.name}")
