"""Telling faceuq's own files by their content, in a folder that has no list of them.

Version 0.1.0 kept no such list, and a copy of a folder may have lost it. Where in doubt, a file is the user's.
"""

import base64
import re
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from safetensors import SafetensorError, safe_open

from ..errors import FaceuqError
from .formats import load_document
from .hashing import file_sha256

STATE = ".faceuq"  # the folder for locks, lists of files, and results that are still being written
OWN_FOLDERS = ("plots", "runs", "verifier", "wandb")

_FOOTER = re.compile(rb"<footer>Made by faceuq [^<]*</footer>\s*</body>\s*</html>\s*\Z")
_TITLES = {
    "single": re.compile(rb"<title>(Face comparison|[\d,]+ faces by quality)</title>"),
    "comparison": re.compile(rb"<title>\d+ evaluations compared</title>"),
    "evaluation": re.compile(rb"<title>[^<]* on [^<]*</title>"),
}
_COMPARED = {
    "error_rates": "Run",
    "pauc": "Rejecting by",
    "decision_risk": "Rejecting by",
    "refit_tar": "Run",
    "pooling": "Run",
}


def _content(path: Path) -> bytes:
    return path.read_bytes() if path.is_file() else b""


def _first_line(path: Path) -> str:
    return _content(path).partition(b"\n")[0].decode(errors="replace").strip()


def is_own_page(path: Path, kind: str) -> bool:
    """`kind` is `evaluation`, `comparison`, or `single` for a page that stands alone."""
    page = _content(path)
    return bool(_FOOTER.search(page) and _TITLES[kind].search(page))


def holds_outputs(folder: Path, folders: Collection[str], files: Collection[str]) -> bool:
    """Whether faceuq has written results in this folder, whose entries are given."""
    if STATE in folders:
        return True
    return "plots" in folders and "report.html" in files and bool(_FOOTER.search(_content(folder / "report.html")))


def _own_columns(path: Path) -> list[str]:
    """The columns of one of an evaluation's tables, and none for any other file."""
    with suppress(OSError, pa.ArrowException), path.open("rb") as file:
        schema = pq.read_schema(file)
        if (schema.metadata or {}).get(b"format") == b"faceuq.results":
            return schema.names
    return []


def _plots(folder: Path, pages: list[str]) -> list[str]:
    """A page holds each of its plots, byte for byte. Each has a PDF beside it, which has no date."""
    shown = b"".join(_content(folder / page) for page in pages)
    own = []
    for image in folder.glob("plots/*.png"):
        if b"base64," + base64.b64encode(_content(image)) + b'"' in shown:
            own.append(f"plots/{image.name}")
            drawing = _content(image.with_suffix(".pdf"))
            if b"Matplotlib" in drawing and b"CreationDate" not in drawing:
                own.append(f"plots/{image.stem}.pdf")
    return own


def evaluation_files(folder: Path) -> list[str]:
    """What `evaluate.py` wrote here."""
    own, failed = [], 0
    with suppress(FaceuqError, KeyError):
        failed = load_document(folder / "metrics.json", "results")["counts"]["failed"]
        own.append("metrics.json")
    pages = [name for name in ("report.html", "report_shareable.html") if is_own_page(folder / name, "evaluation")]
    own += pages + _plots(folder, pages)
    own += [name for name in ("pairs.parquet", "faces.parquet", "curves.parquet") if _own_columns(folder / name)]
    rankings = [f"file,{column}" for column in _own_columns(folder / "faces.parquet") if column != "person"]
    own += [name for name in ("ranking.csv", "best_faces.csv") if _first_line(folder / name) in rankings]
    failures = _content(folder / "failures.csv").splitlines()
    if failed and failures[:1] == [b"file,reason"] and len(failures) == 1 + failed:
        own.append("failures.csv")
    return own


def comparison_files(folder: Path) -> list[str]:
    """What `faceuq compare` wrote here."""
    if not is_own_page(folder / "report.html", "comparison"):
        return []
    own = ["report.html", *_plots(folder, ["report.html"])]
    for table, heading in _COMPARED.items():
        if _first_line(folder / f"{table}.csv").startswith(f"{heading},"):
            own.append(f"{table}.csv")
        if f"\\toprule\n{heading} & ".encode() in _content(folder / f"{table}.tex"):
            own.append(f"{table}.tex")
    return own


def trained_files(product: str, folder: Path) -> list[str]:
    """What `train.py` wrote here under this name: a verifier's folder, or a network."""
    path = folder / product
    with suppress(FaceuqError, KeyError, OSError, SafetensorError):
        if path.is_dir():
            listed = load_document(path / "verifier.json", "verifier")["sha256"]
            intact = [name for name in listed if (path / name).is_file() and file_sha256(path / name) == listed[name]]
            return [f"{product}/{name}" for name in ("verifier.json", *intact)]
        with safe_open(path, "np") as file:
            if "faceuq" in (file.metadata() or {}):
                return [product]
    return []
