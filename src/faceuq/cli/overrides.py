"""Lets users type paths as they are, though Hydra's grammar reserves commas, brackets, `=` and more."""

import os
import re

_PATH = re.compile(
    r"(^|\.)(root|pairs|path|weights|output_dir|pcnet|mnet|qnet|verifier|detector|landmarks|attributes|embeddings|non_mated)$|^qualities\."
)
_TEXT = re.compile(r"^(label|wandb\.(name|project|entity))$")


def quote(text: str) -> str:
    """A string that Hydra and OmegaConf take literally."""
    text = re.sub(r"(\\*)\$\{", r"\1\1\\${", text)
    return '"' + re.sub(r'(\\*)("|$)', lambda found: 2 * found[1] + ('\\"' if found[2] else ""), text) + '"'


def _override(argument: str, sweeping: bool) -> str:
    key, assigns, value = argument.partition("=")
    name = key.lstrip("+")
    is_path = (bool(_PATH.search(name)) and not name.startswith("estimators.")) or name.endswith(".weights")
    if not assigns or not (is_path or _TEXT.match(name)) or value == "null":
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


def prepare(arguments: list[str]) -> list[str]:
    """Quote paths, and put flags first, since Lightning appends overrides when it starts more processes."""
    sweeping = bool({"-m", "--multirun"} & set(arguments))
    overrides = [argument for argument in arguments if re.match(r"~[\w./@]+$|[+~]*[\w./@]+=", argument)]
    flags = [argument for argument in arguments if argument not in overrides]
    return flags + [_override(argument, sweeping) for argument in overrides]
