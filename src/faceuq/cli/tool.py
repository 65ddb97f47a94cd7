"""The `faceuq` command."""

import argparse

from .. import __version__
from ..errors import user_path
from .failures import short_errors
from .process import prepare_process


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("faceuq", description="Face verification with a calibrated confidence.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True)

    verify = commands.add_parser("verify", help="compare two photographs, two sets, or a list of pairs")
    verify.add_argument(
        "images",
        nargs="*",
        type=user_path,
        metavar="IMAGE",
        help="two images; a folder stands for a set of one person's",
    )
    verify.add_argument("--pairs", type=user_path, metavar="FILE", help="a table with the columns reference and probe")
    verify.add_argument(
        "--root", type=user_path, metavar="DIR", help="the folder of the table's images (default: the table's)"
    )
    for side in ("first", "second"):
        verify.add_argument(
            f"--{side}-face", type=int, metavar="N", help=f"which face of the {side} image is meant, from the left"
        )
    verify.add_argument("--prior", type=float, default=0.5, help="P(same person) before the comparison (default: 0.5)")
    verify.add_argument(
        "--report", type=user_path, metavar="FILE", help="write a one-page case report, which shows the faces"
    )

    rank = commands.add_parser("rank", help="sort a folder's faces by quality, best first")
    rank.add_argument("folder", type=user_path)
    rank.add_argument("--best", action="store_true", help="list only the best face of each subfolder")
    rank.add_argument(
        "--report", type=user_path, metavar="FILE", help="write contact sheets of high, middle and low quality"
    )
    source = rank.add_mutually_exclusive_group(required=True)
    source.add_argument("--pcnet", type=user_path, metavar="FILE", help="a PCNet, MNet or QNet")

    for holder, command in ((verify, verify), (source, rank)):
        holder.add_argument(
            "--verifier",
            type=user_path,
            metavar="DIR",
            required=command is verify,
            help="from train.py experiment=confidence",
        )
        command.add_argument("--json", action="store_true", help="print JSON")
        command.add_argument(
            "--detector", type=user_path, metavar="FILE", help="a YuNet model (default: the verifier's, or the hub's)"
        )
        command.add_argument(
            "--aligned",
            action=argparse.BooleanOptionalAction,
            help="use images as they are (default: if they have the input size)",
        )

    compare = commands.add_parser("compare", help="put several evaluations in one report, with LaTeX tables")
    compare.add_argument("evaluations", nargs="+", type=user_path, metavar="FOLDER")
    compare.add_argument("--output", type=user_path, required=True, metavar="DIR")
    for command in (verify, rank, compare):
        command.add_argument("--overwrite", action="store_true", help="replace an existing report")

    cache = commands.add_parser("cache", help="show how much is cached about faces, or remove it")
    cache.add_argument("--clear", action="store_true", help="remove every cached embedding, quality and index")
    return parser


def _cache(clear: bool) -> None:
    from ..io.cache_folder import cache_root, limit_in_bytes, parts, trim

    if clear:
        print(f"Removed {trim(0) / 1e6:,.1f} MB.")
    size = sum(part.size for part in parts())
    print(f"{cache_root()} holds {size / 1e6:,.1f} MB about faces. The limit is {limit_in_bytes() / 1e9:g} GB.")


def main() -> None:
    options = _parser().parse_args()
    prepare_process()
    with short_errors():
        if options.command == "compare":
            from ..report.comparison import compare

            compare(options.evaluations, options.output, options.overwrite)
        elif options.command == "cache":
            _cache(options.clear)
        else:
            from . import photographs

            getattr(photographs, options.command)(options)
