"""`faceuq study`: every recogniser on every data set, and then their comparison."""

import re
import subprocess
import sys
from argparse import Namespace
from collections.abc import Sequence
from itertools import product

from ..errors import FaceuqError
from ..io.printing import printable
from .compare import write_comparison
from .overrides import is_override

_EVALUATE = (sys.executable, "-P", "-m", f"{__package__}.evaluate")  # -P imports nothing from the working folder
_LONGEST_FOLDER_NAME = 60


def _named_options(flag: str, groups: Sequence[Sequence[str]]) -> dict[str, list[str]]:
    """From what followed each use of a flag: a name, and then options of `evaluate.py`."""
    named: dict[str, list[str]] = {}
    for name, *options in groups:
        if is_override(name) or not options:
            raise FaceuqError(f"{flag} takes a name and then options of evaluate.py, but was given {name!r} first.")
        if _folder_name(name) in map(_folder_name, named):
            raise FaceuqError(f"{flag} {name!r} is too like another's name. Give each a name of its own.")
        _check_options(flag, options)
        named[name] = options
    return named


def _check_options(flag: str, options: Sequence[str]) -> None:
    for option in options:
        if not is_override(option):
            raise FaceuqError(f"{option!r} after {flag} is not NAME=VALUE. Put quotes around a name with spaces.")
        if option.partition("=")[0] in ("output_dir", "label", "data.name"):
            raise FaceuqError(f"faceuq study sets {option.partition('=')[0]} itself. Leave it out.")


def _folder_name(name: str) -> str:
    return re.sub(r"\W+", "-", name.casefold())[:_LONGEST_FOLDER_NAME].strip("-") or "unnamed"


def run(options: Namespace) -> None:
    """Each evaluation has a process of its own, so that it can start further ones, and gives back its memory."""
    recognizers = _named_options("--recognizer", options.recognizer)
    data_sets = _named_options("--data", options.data)
    _check_options("--all", options.all)
    usual = ["evaluation.timed=true", f"overwrite={options.overwrite}"]
    flags = ["--config-dir", str(options.config_dir)] if options.config_dir else []
    folders = []
    for recognizer, data in product(recognizers, data_sets):
        print(printable(f"\n{recognizer} on {data}"), flush=True)
        folder = options.output / _folder_name(recognizer) / _folder_name(data)
        given = [*options.all, *recognizers[recognizer], *data_sets[data]]
        names = [f"label={recognizer}", f"data.name={data}", f"output_dir={folder}"]
        command = [*_EVALUATE, *flags, *usual, *given, *names]
        if subprocess.run(command, check=False).returncode:
            remedy = "Mend that, and repeat the command with --overwrite: what was measured comes from the cache."
            raise FaceuqError(f"The evaluation of {recognizer} on {data} has stopped. {remedy}")
        folders.append(folder)
    write_comparison(folders, options.output, options.overwrite, "--overwrite")
