"""`faceuq gallery`."""

from argparse import Namespace
from dataclasses import astuple, fields

from ..errors import FaceuqError, existing_file
from ..io.spreadsheet import to_csv
from ..verifier import gallery_file
from ..verifier.gallery import Gallery
from ..verifier.search_result import Duplicate
from ..verifier.verifier import Verifier


def run(options: Namespace) -> None:
    """List a gallery's people or its duplicates as CSV, or erase people from it."""
    file = existing_file(options.gallery, "gallery")
    if options.erase:
        gallery_file.erase(file, options.erase)
        print("Erased. Copies and backups of the file still hold them.")
    elif options.duplicates:
        if options.verifier is None:
            raise FaceuqError("Finding duplicates needs the gallery's verifier. Pass --verifier DIR.")
        duplicates = Gallery(file, Verifier.load(options.verifier, device="cpu")).duplicates()
        print(to_csv([field.name for field in fields(Duplicate)], map(astuple, duplicates)), end="")
    else:
        with gallery_file.reading(file) as reader:
            names = sorted(reader.names())
        print(to_csv(["person"], ([name] for name in names)), end="")
