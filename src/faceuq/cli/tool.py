"""The `faceuq` command. Each subcommand is the module of that name, which is imported only to be run."""

from argparse import ArgumentParser, BooleanOptionalAction
from importlib import import_module
from typing import Any

from .. import __version__
from ..errors import user_path
from .failures import short_errors
from .process import prepare_process

_FILE: dict[str, Any] = {"type": user_path, "metavar": "FILE"}
_FOLDER: dict[str, Any] = {"type": user_path, "metavar": "DIR"}
_SHARE: dict[str, Any] = {"type": float, "metavar": "SHARE"}
_VERIFIER_HELP = "from train.py experiment=confidence"
_GALLERY_HELP = "from faceuq enrol"


def _add_overwrite(command: ArgumentParser, what: str = "report") -> None:
    command.add_argument("--overwrite", action="store_true", help=f"replace an existing {what}")


def _add_verifier(command: ArgumentParser) -> None:
    command.add_argument("--verifier", **_FOLDER, required=True, help=_VERIFIER_HELP)


def _add_photograph_options(command: ArgumentParser) -> None:
    command.add_argument("--json", action="store_true", help="print JSON")
    command.add_argument("--detector", **_FILE, help="a YuNet model (default: the verifier's, or the hub's)")
    command.add_argument(
        "--aligned", action=BooleanOptionalAction, help="use images as they are (default: if they have the input size)"
    )


def _verify(command: ArgumentParser) -> None:
    images_help = "two images; a folder stands for a set of one person's"
    command.add_argument("images", nargs="*", type=user_path, metavar="IMAGE", help=images_help)
    command.add_argument("--pairs", **_FILE, help="a table with the columns reference and probe")
    command.add_argument("--root", **_FOLDER, help="the folder of the table's images (default: the table's)")
    for side in ("first", "second"):
        face_help = f"which face of the {side} image is meant, from the left"
        command.add_argument(f"--{side}-face", type=int, metavar="N", help=face_help)
    command.add_argument("--prior", type=float, default=0.5, help="P(same person) before the comparison (default: 0.5)")
    command.add_argument("--report", **_FILE, help="write a one-page case report, which shows the faces")
    _add_verifier(command)
    _add_photograph_options(command)
    _add_overwrite(command)


def _check(command: ArgumentParser) -> None:
    photographs_help = "a folder with a few hundred from one camera; they need no labels, and people may repeat"
    command.add_argument("photographs", type=user_path, help=photographs_help)
    _add_verifier(command)
    _add_photograph_options(command)


def _adapt(command: ArgumentParser) -> None:
    _check(command)
    command.add_argument("--output", **_FOLDER, required=True, help="the folder of the new verifier")
    _add_overwrite(command, "verifier")


def _limits(command: ArgumentParser) -> None:
    _add_verifier(command)
    command.add_argument("--max-fmr", **_SHARE, help="of non-mated pairs that may be accepted, such as 1e-4")
    command.add_argument("--max-fnmr", **_SHARE, help="of mated pairs that may be rejected")
    command.add_argument("--level", **_SHARE, help="the confidence with which each limit holds")
    command.add_argument("--output", **_FOLDER, help="the folder of the new verifier")
    _add_overwrite(command, "verifier")


def _enrol(command: ArgumentParser) -> None:
    command.add_argument("people", type=user_path, help="a folder with a folder of images for each person")
    command.add_argument("--gallery", **_FILE, required=True, help="the file to add them to, which may be new")
    command.add_argument("--replace", action="store_true", help="replace people who are already enrolled")
    _add_verifier(command)
    _add_photograph_options(command)


def _search(command: ArgumentParser) -> None:
    command.add_argument("image", type=user_path, help="an image; a folder stands for a set of one person's")
    command.add_argument("--gallery", **_FILE, required=True, help=_GALLERY_HELP)
    command.add_argument("--face", type=int, metavar="N", help="which face of the image is meant, from the left")
    command.add_argument("--prior", type=float, default=0.5, help="P(enrolled) before the search (default: 0.5)")
    fpir_help = "of searches for strangers that may accept someone (default: 0.01)"
    command.add_argument("--max-fpir", **_SHARE, default=0.01, help=fpir_help)
    command.add_argument("--candidates", type=int, default=5, metavar="N", help="how many to list (default: 5)")
    _add_verifier(command)
    _add_photograph_options(command)


def _gallery(command: ArgumentParser) -> None:
    command.add_argument("gallery", type=user_path, help=_GALLERY_HELP)
    action = command.add_mutually_exclusive_group()
    action.add_argument("--erase", nargs="+", metavar="NAME", help="remove these people, and all their data")
    action.add_argument("--duplicates", action="store_true", help="list the names that seem to be one person's")
    command.add_argument("--verifier", **_FOLDER, help="the gallery's, for --duplicates")


def _rank(command: ArgumentParser) -> None:
    command.add_argument("folder", type=user_path)
    command.add_argument("--best", action="store_true", help="list only the best face of each subfolder")
    command.add_argument("--report", **_FILE, help="write contact sheets of high, middle and low quality")
    source = command.add_mutually_exclusive_group(required=True)
    source.add_argument("--pcnet", **_FILE, help="a PCNet, or any other quality network that train.py wrote")
    source.add_argument("--verifier", **_FOLDER, help=_VERIFIER_HELP)
    _add_photograph_options(command)
    _add_overwrite(command)


def _compare(command: ArgumentParser) -> None:
    command.add_argument("evaluations", nargs="+", type=user_path, metavar="FOLDER")
    command.add_argument("--output", **_FOLDER, required=True)
    _add_overwrite(command)


def _study(command: ArgumentParser) -> None:
    named: dict[str, Any] = {"action": "append", "nargs": "+", "required": True, "metavar": ("NAME", "OPTION")}
    command.add_argument("--recognizer", **named, help="a name, and the options of evaluate.py that go with it")
    command.add_argument("--data", **named, help="likewise for a data set; give both flags as often as needed")
    command.add_argument("--all", action="extend", nargs="+", default=[], metavar="OPTION", help="for every evaluation")
    command.add_argument("--config-dir", **_FOLDER, help="with the YAML files of your own plug-ins")
    command.add_argument("--output", **_FOLDER, required=True)
    _add_overwrite(command)


def _cache(command: ArgumentParser) -> None:
    command.add_argument("--clear", action="store_true", help="remove every cached embedding, quality and index")


def _parser() -> ArgumentParser:
    parser = ArgumentParser("faceuq", description="Face verification with a calibrated confidence.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True)
    _verify(commands.add_parser("verify", help="compare two photographs, two sets, or a list of pairs"))
    _check(commands.add_parser("check", help="say whether a verifier's limit on false accepts holds at a camera"))
    _adapt(commands.add_parser("adapt", help="make a verifier for one camera, from photographs with no labels"))
    _limits(commands.add_parser("limits", help="show a verifier's error limits, or set others with no new fit"))
    _enrol(commands.add_parser("enrol", help="add people to a gallery"))
    _search(commands.add_parser("search", help="say who in a gallery an image shows, if anyone, and how surely"))
    _gallery(commands.add_parser("gallery", help="list a gallery's people or its duplicates, or erase people"))
    _rank(commands.add_parser("rank", help="sort a folder's faces by quality, best first"))
    _compare(commands.add_parser("compare", help="put several evaluations in one report, with LaTeX tables"))
    _study(commands.add_parser("study", help="evaluate recognisers on data sets, for a paper's tables and figures"))
    _cache(commands.add_parser("cache", help="show how much is cached about faces, or remove it"))
    return parser


def main() -> None:
    """Run the subcommand that the arguments name."""
    options = _parser().parse_args()
    prepare_process()
    with short_errors():
        import_module(f".{options.command}", __package__).run(options)
