"""Hydra's complaints about a command, in words that name the remedy."""

import difflib
import re
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path

from hydra.errors import HydraException, InstantiationException, MissingConfigException, OverrideParseException
from omegaconf.errors import OmegaConfBaseException

from ..errors import FaceuqError
from .failures import explain, short_errors


def _option_names() -> set[str]:
    """The last part of every option that any shipped configuration has."""
    names = set()
    for file in Path(str(files("faceuq.configs"))).glob("**/*.yaml"):
        names.update(re.findall(r"^[ -]*(\w+):", file.read_text(), re.MULTILINE))
    return names


def _unknown_option(option: str) -> str:
    parent, dot, name = option.rpartition(".")
    closest = difflib.get_close_matches(name, _option_names(), n=1)
    if closest and closest != [name]:
        hint = f"Did you mean {parent}{dot}{closest[0]}?"
    else:
        group = parent.partition(".")[0]
        hint = f"It may belong to another {group or 'script'}."
    return f"There is no option {option}. {hint} Add --cfg job to see this command's options."


def _usage(error: Exception) -> str:
    if isinstance(error, MissingConfigException) and error.options:
        group, _, name = str(error.missing_cfg_file).rpartition("/")
        choices = [option for option in error.options if option != "base"]
        return f"{group} cannot be {name!r}. Choose from: {', '.join(choices)}."
    if isinstance(error, OverrideParseException):
        return f"Could not read {error.override!r}. Options are written name=value."
    text = str(error).split("Config search path")[0].strip()
    unknown = re.search(r"Could not override '([^']+)'", text)
    return _unknown_option(unknown[1]) if unknown else text


@contextmanager
def explained() -> Iterator[None]:
    """As `short_errors`, and for Hydra's and OmegaConf's errors too."""
    with short_errors():
        try:
            yield
        except InstantiationException as error:
            raise FaceuqError(explain(error) or str(error).split("\nfull_key")[0]) from None
        except (HydraException, OmegaConfBaseException) as error:
            raise FaceuqError(_usage(error)) from None
