"""Package exports that are imported on first use, since torch alone takes a second."""

from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from typing import Any


def exports(package: str, modules: Mapping[str, str]) -> Callable[[str], Any]:
    """A module `__getattr__` that finds each name in the module given for it."""

    def find(name: str) -> Any:
        if name not in modules:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        module = import_module(modules[name], package)
        return module if modules[name] == f".{name}" else getattr(module, name)

    return find


def listing(names: Sequence[str]) -> Callable[[], list[str]]:
    """A module `__dir__` that shows the public names, whether or not they have been imported yet."""
    return lambda: list(names)
