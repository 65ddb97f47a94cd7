"""`faceuq cache`."""

from argparse import Namespace

from ..io.cache_folder import cache_root, limit_in_bytes, parts, trim

_MB, _GB = 1e6, 1e9


def run(options: Namespace) -> None:
    """Say how much the cache holds, after clearing it if that is asked for."""
    if options.clear:
        print(f"Removed {trim(0) / _MB:,.1f} MB.")
    size = sum(part.size for part in parts())
    print(f"{cache_root()} holds {size / _MB:,.1f} MB about faces. The limit is {limit_in_bytes() / _GB:g} GB.")
