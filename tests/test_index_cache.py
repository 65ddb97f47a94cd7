"""An index that is in use stays in the cache."""

import os
import time

import miniatures

from faceuq.datamodules import RecordIO
from faceuq.io.cache_folder import KEPT_DAYS, limit_in_bytes, parts, trim


def test_reading_an_index_puts_off_its_removal(tmp_path, monkeypatch):
    monkeypatch.setenv("FACEUQ_CACHE", str(tmp_path / "cache"))
    miniatures.recordio(tmp_path)
    RecordIO(tmp_path).read()
    (index,) = parts()
    built = index.path.stat().st_ino
    long_ago = time.time() - (KEPT_DAYS + 1) * 24 * 3600
    os.utime(index.path, (long_ago, long_ago))

    RecordIO(tmp_path).read()
    assert trim(limit_in_bytes()) == 0
    assert index.path.stat().st_ino == built

    os.utime(index.path, (long_ago, long_ago))
    assert trim(limit_in_bytes()) == index.size
