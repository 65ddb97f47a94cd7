"""From configuration to objects."""

from collections.abc import Mapping
from typing import Any

from hydra.utils import instantiate
from omegaconf import DictConfig, OmegaConf


def plain(config: DictConfig) -> dict[str, Any]:
    """As dictionaries and lists: a checkpoint that holds OmegaConf's containers cannot be loaded safely."""
    values: Any = OmegaConf.to_container(config, resolve=True)
    return values


def _packages(settings: Any) -> list[str]:
    """A pattern for the package of each `_target_`. Those come from the user's command, which may name any plug-in."""
    found = []
    if isinstance(settings, Mapping):
        if "_target_" in settings:
            package, _, _ = str(settings["_target_"]).partition(".")
            found.append(f"{package}.*")
        settings = list(settings.values())
    if isinstance(settings, list):
        for part in settings:
            found += _packages(part)
    return found


def build(config: DictConfig | Mapping[str, Any], *arguments: Any, **options: Any) -> Any:
    """Call the configuration's `_target_` with its settings, and with these further arguments.

    Hydra would turn dataclasses into configurations and interpolate text a second time, so those bypass it.
    """
    settings: Mapping[str, Any] = plain(config) if isinstance(config, DictConfig) else config
    text = {key: value for key, value in settings.items() if isinstance(value, str) and not key.startswith("_")}
    rest = {key: value for key, value in settings.items() if key not in text}
    make = instantiate(rest, _convert_="all", _partial_=True, _execution_whitelist_=["faceuq.*", *_packages(rest)])
    return make(*arguments, **text | options)
