"""Which options name files."""

_PATH_NAMES = frozenset(
    [
        *("root", "pairs", "path", "landmarks", "attributes", "embeddings", "non_mated", "detector"),
        *("weights", "verifier", "pcnet", "mnet", "qnet", "magface", "output_dir"),
    ]
)


def names_a_quality_file(name: str) -> bool:
    """Whether a dotted name is `qualities.NAME` or `estimators.NAME`, where the user chooses the name."""
    group, _, rest = name.partition(".")
    return bool(rest) and (group == "qualities" or (group == "estimators" and "." not in rest))


def is_path_option(name: str) -> bool:
    """For a dotted name, such as `data.root`. Of a plug-in's own options, `weights` and `fitted_on` are."""
    last = name.rpartition(".")[2]
    if names_a_quality_file(name):
        return True
    if name.startswith(("estimators.", "confidences.")):
        return last in ("weights", "fitted_on")
    return last in _PATH_NAMES
