"""`faceuq enrol`."""

from argparse import Namespace
from pathlib import Path

from ..errors import FaceuqError
from ..imaging.folders import images_in
from ..io.formats import to_json
from ..io.printing import printable
from ..verifier.gallery import Gallery
from ..verifier.gallery_file import name_key
from ..verifier.sets import Refusal
from ..verifier.template import Template
from .photographs import load_verifier

_SAVED_TOGETHER = 500  # people, so that a command that is stopped has kept most of its work


def _by_person(folder: Path) -> tuple[dict[str, list[Path]], list[str]]:
    """The images in each folder of this one, and a note on each that lies in none."""
    people: dict[str, list[Path]] = {}
    notes = []
    for name, path in images_in(folder).items():
        person, is_in_a_folder, _ = name.partition("/")
        if is_in_a_folder:
            people.setdefault(person, []).append(path)
        else:
            notes.append(f"{name}: outside any person's folder")
    if not people:
        raise FaceuqError(f"{folder} has images, but not in a folder per person. Sort them so.")

    spellings: dict[str, str] = {}
    for person in people:
        other = spellings.setdefault(name_key(person), person)
        if other != person:
            raise FaceuqError(f"{other!r} and {person!r} could be one person or two. Join or rename their folders.")
    return people, notes


def run(options: Namespace) -> None:
    """Add each folder's person to a gallery, and say who and what was left out."""
    people, passed_over = _by_person(options.people)
    gallery = Gallery(options.gallery, load_verifier(options))
    already = [] if options.replace else [person for person in people if person in gallery]
    waiting = sorted(people.keys() - set(already))
    refused = {}
    for start in range(0, len(waiting), _SAVED_TOGETHER):
        names = waiting[start : start + _SAVED_TOGETHER]
        templates: dict[str, Template] = {}
        for name, result in zip(names, gallery.verifier.enrol_many(people[name] for name in names), strict=True):
            if isinstance(result, Refusal):
                refused[name] = result.reason
            else:
                templates[name] = result
                passed_over += result.notes
        if templates:
            gallery.add_many(templates, options.replace)

    enrolled = len(waiting) - len(refused)
    if options.json:
        outcome = {"enrolled": enrolled, "gallery": len(gallery), "already_enrolled": already, "refused": refused}
        print(to_json(outcome | {"passed_over": passed_over}), end="")
    else:
        for note in passed_over:
            print(printable(f"Passed over {note}"))
        for name, reason in refused.items():
            print(printable(f"Did not enrol {name}: {reason}"))
        if already:
            print(f"Already enrolled, and left as they were: {len(already):,}. To replace them, pass --replace.")
        print(printable(f"Enrolled: {enrolled:,}. Now in {options.gallery}: {len(gallery):,}."))
    if refused and not enrolled and not already:
        raise FaceuqError("Nobody could be enrolled.")
