"""Downloading LFW into the cache."""

import tarfile
from collections.abc import Sequence
from pathlib import Path

from faceuq.errors import FaceuqError
from faceuq.io.atomic import atomic
from faceuq.io.cache_folder import cache_folder

# Each is an address and a SHA-256.
ARCHIVE = (
    "https://ndownloader.figshare.com/files/5976018",
    "055f7d9c632d7370e6fb4afc7468d40f970c34a80d4c6f50ffec63f5a8d536c0",
)
PAIRS = (
    "https://ndownloader.figshare.com/files/5976006",
    "ea42330c62c92989f9d7c03237ed5d591365e89b3e649747777b70e692dc1592",
)
_SHOWN_CHARACTERS = 300  # of the reason for a failure


def download(archive: Sequence[str] = ARCHIVE, pairs: Sequence[str] = PAIRS) -> Path:
    """A folder in the cache with `images/lfw/` and `pairs.txt`, which are fetched and checked if they are not there."""
    import pooch

    folder = cache_folder("lfw")
    try:
        pooch.retrieve(*pairs, fname="pairs.txt", path=folder)
        if not (folder / "images").exists():
            file = pooch.retrieve(*archive, fname="lfw.tgz", path=folder)
            with atomic(folder / "images") as partial, tarfile.open(file) as tar:
                tar.extractall(partial, filter="data")
    except (OSError, ValueError, tarfile.TarError) as error:
        reason = str(error)[:_SHOWN_CHARACTERS]
        raise FaceuqError(f"Could not download LFW: {reason}\nFetch it yourself, and pass data.root=DIR.") from error
    return folder
