"""Which options name files."""

import re

_PATH = re.compile(
    r"(^|\.)(root|pairs|path|weights|output_dir|pcnet|mnet|qnet|magface|verifier|detector|landmarks|attributes"
    r"|embeddings|non_mated)$|^qualities\."
)


def is_path_option(name: str) -> bool:
    """For a dotted name, such as `data.root`. Of an estimator's own options, only `weights` is known to be one."""
    return name.endswith(".weights") or (bool(_PATH.search(name)) and not name.startswith("estimators."))
