"""What a run may take of the disk and of memory."""

import os
import time

import pytest
from helpers import evaluate, metrics_of, run, write_lines

from faceuq import FaceuqError, limits


def test_the_cache_has_a_size_and_an_age_and_can_be_cleared(tmp_path, faces, recognizer, monkeypatch, capsys):
    monkeypatch.setenv("FACEUQ_CACHE", str(cache := tmp_path / "cache"))
    own = write_lines(cache / "faces/ann/model.safetensors", "mine")

    def parts_after(*options):
        evaluate(tmp_path / "out", "data=folders", f"data.root={faces}", *recognizer, "overwrite=true", *options)
        return set(cache.glob("**/*.safetensors")) - {own}

    first = parts_after()
    for part in first:
        os.utime(part, (time.time() - 31 * 24 * 3600,) * 2)
    second = parts_after("mirror=true")
    assert 0 < len(first & second) < len(first)  # what the second run used has been kept
    monkeypatch.setenv("FACEUQ_CACHE_GB", "1e-4")
    assert 0 < sum(part.stat().st_size for part in parts_after()) <= 100_000
    assert metrics_of(tmp_path / "out")["counts"]["faces"] == 125
    run("faceuq", "cache", "--clear")
    assert "holds 0.0 MB" in capsys.readouterr().out
    assert list(cache.glob("**/*.safetensors")) == [own]


def test_many_pairs_are_announced_and_more_than_fit_are_refused(monkeypatch, caplog):
    monkeypatch.setattr(limits, "memory", lambda: 8e9)
    monkeypatch.setattr(limits.log, "handlers", [caplog.handler])
    limits.check_pairs(50_000_000, "")
    assert "50,000,000 pairs take 3 to 6 GB" in caplog.text
    with pytest.raises(FaceuqError, match=r"181,000,000 pairs take .* can have 8 GB"):
        limits.check_pairs(181_000_000, "")
