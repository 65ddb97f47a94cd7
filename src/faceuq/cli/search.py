"""`faceuq search`."""

from argparse import Namespace

from ..errors import existing_file
from ..io.formats import to_json
from ..report.case import describe_search
from ..verifier.gallery import Gallery
from .photographs import load_verifier, one_person, print_lines


def run(options: Namespace) -> None:
    """Search a gallery for the person in an image, or in a folder of images."""
    file = existing_file(options.gallery, "gallery")
    probe = one_person(options.image, options.face)
    gallery = Gallery(file, load_verifier(options, device="cpu"))
    result = gallery.search(probe, options.prior, options.max_fpir, options.candidates)
    if options.json:
        print(to_json(result.to_dict()), end="")
    else:
        print_lines(describe_search(result))
