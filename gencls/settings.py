"""What the public priors and solvers have in common: they are frozen dataclasses, known by name to a file."""

from typing import ClassVar

SETTINGS: dict[str, type["Settings"]] = {}


class Settings:
    _group: ClassVar[str]

    def __init_subclass__(cls) -> None:
        if "_group" not in vars(cls):
            SETTINGS.setdefault(f"{cls._group}.{cls.__name__}", cls)


class Prior(Settings):
    _group = "priors"


class Solver(Settings):
    _group = "solvers"
