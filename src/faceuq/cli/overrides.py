"""Lets users type paths as they are, though Hydra's grammar reserves commas, brackets, `=` and more."""

import os
import re

from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra.core.override_parser.overrides_parser import OverridesParser

from ..workflows.options import is_path_option

_SWEEP_FLAGS = frozenset(["-m", "--multirun"])
_TEXT = re.compile(r"^(label|wandb\.(name|project|entity))$")


def quote(text: str) -> str:
    """A string that Hydra and OmegaConf take literally."""
    text = re.sub(r"(\\*)\$\{", r"\1\1\\${", text)
    return '"' + re.sub(r'(\\*)("|$)', lambda found: 2 * found[1] + ('\\"' if found[2] else ""), text) + '"'


def _override(argument: str, sweeping: bool) -> str:
    key, assigns, value = argument.partition("=")
    name = key.lstrip("+")
    is_path = is_path_option(name)
    if not assigns or not (is_path or _TEXT.match(name)) or value == "null" or argument == "detector=false":
        return argument
    if name.startswith("qualities."):
        key = f"++{name}"
    as_typed = os.path.exists(os.path.expanduser(value))
    if not as_typed and (
        re.fullmatch(r"\".*\"|'.*'", value) or (name == "data.pairs" and re.fullmatch(r"\[.*\]", value))
    ):
        return f"{key}={value}"
    values = value.split(",") if sweeping and is_path and not as_typed and name != "output_dir" else [value]
    return f"{key}={','.join(quote(os.path.expanduser(each) if is_path else each) for each in values)}"


def _is_override(argument: str) -> bool:
    return bool(re.match(r"~[\w./@]+$|[+~]*[\w./@]+=", argument))


def _for_swept_groups(overrides: list[str]) -> list[str]:
    """Hydra first composes a sweep without the groups that vary, where their options can only be added, not set."""
    swept = [each.partition("=")[0] for each in overrides if re.fullmatch(r"\w+=\w+(,\w+)+", each)]
    return [f"++{each}" if each.partition(".")[0] in swept else each for each in overrides]


def prepare(arguments: list[str]) -> list[str]:
    """Quote paths, and put flags first, since Lightning appends overrides when it starts more processes."""
    sweeping = not _SWEEP_FLAGS.isdisjoint(arguments)
    overrides = [_override(argument, sweeping) for argument in arguments if _is_override(argument)]
    flags = [argument for argument in arguments if not _is_override(argument)]
    return flags + (_for_swept_groups(overrides) if sweeping else overrides)


def commands(arguments: list[str]) -> list[list[str]]:
    """The prepared arguments, once. Hydra shows the options of one job only, so those of a sweep are shown in turn."""
    prepared = prepare(arguments)
    if _SWEEP_FLAGS.isdisjoint(arguments) or {"--cfg", "-c"}.isdisjoint(each.partition("=")[0] for each in arguments):
        return [prepared]
    flags = [each for each in prepared if not _is_override(each) and each not in _SWEEP_FLAGS]
    overrides = OverridesParser.create().parse_overrides(list(filter(_is_override, prepared)))
    (jobs,) = BasicSweeper.split_arguments(overrides, max_batch_size=None)
    return [[*flags, *job] for job in jobs]
