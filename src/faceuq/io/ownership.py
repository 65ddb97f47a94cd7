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
from .formats import HEADER_KEY, load_document
from .hashing import file_sha256

STATE = ".faceuq"  # the folder for locks, lists of files, and results that are still being written
OWN_FOLDERS = ("plots", "runs", "verifier", "wandb")

_FOOTER = re.compile(rb"<footer>Made by faceuq [^<]*</footer>\s*</body>\s*</html>\s*\Z")
_TITLES = {
    "single": re.compile(rb"<title>(Face comparison|[\d,]+ faces by quality)</title>"),
    "comparison": re.compile(rb"<title>\d+ evaluations compared</title>"),
    "evaluation": re.compile(rb"<title>[^<]* on [^<]*</title>"),
}
_PAGES = ("report.html", "report_shareable.html")
_TABLES = ("pairs.parquet", "faces.parquet", "curves.parquet")
_RANKINGS = ("ranking.csv", "best_faces.csv")

# The tables of a comparison, and the heading of the first column of each: in CSV, and in LaTeX.
_PAPER_HEADINGS = ("Recogniser", "Method")
_COMPARED = {
    "error_rates": ("Run", "Run"),
    "pauc": ("Rejecting by", "Rejecting by"),
    "decision_risk": ("Rejecting by", "Rejecting by"),
    "refit_tar": ("Run", "Run"),
    "pooling": ("Run", "Run"),
    "paper_pauc": _PAPER_HEADINGS,
    "paper_pauc_area": _PAPER_HEADINGS,
    "paper_refit_pauc": _PAPER_HEADINGS,
    "paper_refit_pauc_area": _PAPER_HEADINGS,
    "paper_decision_risk": _PAPER_HEADINGS,
}


def _content(path: Path) -> bytes:
    """A file's bytes, or none if there is no such file."""
    return path.read_bytes() if path.is_file() else b""


def _first_line(path: Path) -> str:
    line, _, _ = _content(path).partition(b"\n")
    return line.decode(errors="replace").strip()


def is_own_page(path: Path, kind: str) -> bool:
    """Whether faceuq wrote this page as an `evaluation`, a `comparison`, or a `single` page that stands alone."""
    page = _content(path)
    return bool(_FOOTER.search(page) and _TITLES[kind].search(page))


def holds_outputs(folder: Path, folders: Collection[str], files: Collection[str]) -> bool:
    """Whether faceuq has written results in this folder, whose entries are given."""
    if STATE in folders:
        return True
    if "plots" not in folders or "report.html" not in files:
        return False
    return bool(_FOOTER.search(_content(folder / "report.html")))


def _own_columns(path: Path) -> list[str]:
    """The columns of one of an evaluation's tables, and none for any other file."""
    with suppress(OSError, pa.ArrowException), path.open("rb") as file:
        schema = pq.read_schema(file)
        metadata = schema.metadata or {}
        if metadata.get(b"format") == b"faceuq.results":
            return schema.names
    return []


def _plots(folder: Path, pages: list[str]) -> list[str]:
    """The plots that these pages hold byte for byte, and the PDF beside each, which faceuq writes without a date."""
    shown = b"".join(_content(folder / page) for page in pages)
    own = []
    for image in folder.glob("plots/*.png"):
        embedded = b"base64," + base64.b64encode(_content(image)) + b'"'
        if embedded not in shown:
            continue
        own.append(f"plots/{image.name}")
        drawing = _content(image.with_suffix(".pdf"))
        if b"Matplotlib" in drawing and b"CreationDate" not in drawing:
            own.append(f"plots/{image.stem}.pdf")
    return own


def _rankings(folder: Path) -> list[str]:
    """The lists that rank the faces by a column of the evaluation's own table."""
    headers = [f"file,{column}" for column in _own_columns(folder / "faces.parquet") if column != "person"]
    return [name for name in _RANKINGS if _first_line(folder / name) in headers]


def _lists_failures(path: Path, count: int) -> bool:
    """Whether this is an evaluation's list of so many failed faces."""
    lines = _content(path).splitlines()
    return len(lines) == 1 + count and lines[0] == b"file,reason"


def evaluation_files(folder: Path) -> list[str]:
    """The names of the files that `evaluate.py` wrote in this folder."""
    own = []
    failed = 0
    with suppress(FaceuqError, KeyError):
        failed = load_document(folder / "metrics.json", "results")["counts"]["failed"]
        own.append("metrics.json")
    pages = [name for name in _PAGES if is_own_page(folder / name, "evaluation")]
    own += pages
    own += _plots(folder, pages)
    own += [name for name in _TABLES if _own_columns(folder / name)]
    own += _rankings(folder)
    if failed and _lists_failures(folder / "failures.csv", failed):
        own.append("failures.csv")
    return own


def comparison_files(folder: Path) -> list[str]:
    """The names of the files that `faceuq compare` wrote in this folder."""
    if not is_own_page(folder / "report.html", "comparison"):
        return []
    own = ["report.html", *_plots(folder, ["report.html"])]
    for table, (in_csv, in_latex) in _COMPARED.items():
        if _first_line(folder / f"{table}.csv").startswith(f"{in_csv},"):
            own.append(f"{table}.csv")
        if f"\\toprule\n{in_latex} & ".encode() in _content(folder / f"{table}.tex"):
            own.append(f"{table}.tex")
    return own


def trained_files(product: str, folder: Path) -> list[str]:
    """The names of the files that `train.py` wrote here as this product: a verifier's folder, or a network."""
    path = folder / product
    with suppress(FaceuqError, KeyError, OSError, SafetensorError):
        if path.is_dir():
            return [f"{product}/{name}" for name in _verifier_files(path)]
        with safe_open(path, "np") as file:
            metadata = file.metadata() or {}
        if HEADER_KEY in metadata:
            return [product]
    return []


def _verifier_files(folder: Path) -> list[str]:
    """A verifier's description, and those of the files it lists that are unchanged."""
    checksums = load_document(folder / "verifier.json", "verifier")["sha256"]
    own = ["verifier.json"]
    for name in checksums:
        if (folder / name).is_file() and file_sha256(folder / name) == checksums[name]:
            own.append(name)
    return own
