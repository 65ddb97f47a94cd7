"""Lets users type paths as they are, though Hydra's grammar reserves commas, brackets, `=` and more."""

import os
import re

from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra.core.override_parser.overrides_parser import OverridesParser

from ..workflows.options import is_path_option, names_a_quality_file

_SWEEP_FLAGS = frozenset(["-m", "--multirun"])
_TEXT = re.compile(r"^(label|data\.name|wandb\.(name|project|entity))$")


def _escape_quote(found: re.Match[str]) -> str:
    backslashes, mark = found.groups()
    return 2 * backslashes + ('\\"' if mark else "")


def quote(text: str) -> str:
    """A string that Hydra and OmegaConf take literally. Backslashes count only before what they could escape."""
    no_interpolation = re.sub(r"(\\*)\$\{", r"\1\1\\${", text)
    no_open_quote = re.sub(r'(\\*)("|$)', _escape_quote, no_interpolation)
    return f'"{no_open_quote}"'


def _is_hydras_own(name: str, value: str) -> bool:
    """Whether the user has written a quoted string, a list of files, or an estimator's settings."""
    if name == "data.pairs" and re.fullmatch(r"\[.*\]", value):
        return True
    if name.startswith("estimators.") and re.fullmatch(r"\{.*\}", value):
        return True
    return bool(re.fullmatch(r"\".*\"|'.*'", value))


def _override(argument: str, sweeping: bool) -> str:
    key, assigns, value = argument.partition("=")
    name = key.lstrip("+")
    is_path = is_path_option(name)
    is_text = is_path or _TEXT.match(name)
    if not assigns or not is_text or value == "null" or argument == "detector=false":
        return argument
    if names_a_quality_file(name):
        key = f"++{name}"
    exists_as_typed = os.path.exists(os.path.expanduser(value))
    if not exists_as_typed and _is_hydras_own(name, value):
        return f"{key}={value}"
    if not is_path:
        return f"{key}={quote(value)}"
    is_swept = sweeping and not exists_as_typed and name != "output_dir"
    paths = value.split(",") if is_swept else [value]
    return f"{key}={','.join(quote(os.path.expanduser(path)) for path in paths)}"


def is_override(argument: str) -> bool:
    """Whether an argument sets an option, and is no flag."""
    return bool(re.match(r"~[\w./@]+$|[+~]*[\w./@]+=", argument))


def _for_swept_groups(overrides: list[str]) -> list[str]:
    """Hydra first composes a sweep without the groups that vary, where their options can only be added, not set."""
    swept = [each.partition("=")[0] for each in overrides if re.fullmatch(r"\w+=\w+(,\w+)+", each)]
    return [f"++{each}" if each.partition(".")[0] in swept else each for each in overrides]


def prepare(arguments: list[str]) -> list[str]:
    """Quote paths, and put flags first, since Lightning appends overrides when it starts more processes."""
    sweeping = not _SWEEP_FLAGS.isdisjoint(arguments)
    overrides = [_override(argument, sweeping) for argument in arguments if is_override(argument)]
    flags = [argument for argument in arguments if not is_override(argument)]
    return flags + (_for_swept_groups(overrides) if sweeping else overrides)


def commands(arguments: list[str]) -> list[list[str]]:
    """The prepared arguments, once. Hydra shows the options of one job only, so those of a sweep are shown in turn."""
    prepared = prepare(arguments)
    shows_options = any(each.partition("=")[0] in ("--cfg", "-c") for each in arguments)
    if _SWEEP_FLAGS.isdisjoint(arguments) or not shows_options:
        return [prepared]
    flags = [each for each in prepared if not is_override(each) and each not in _SWEEP_FLAGS]
    overrides = OverridesParser.create().parse_overrides(list(filter(is_override, prepared)))
    (jobs,) = BasicSweeper.split_arguments(overrides, max_batch_size=None)
    return [[*flags, *job] for job in jobs]
