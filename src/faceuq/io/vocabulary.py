"""The headings that people give their columns, and the proper name for each. Case and `_` do not count."""

from collections.abc import Iterable

PEOPLE = ("reference_person", "probe_person")

# Each holds the words for the reference's side and for the probe's.
_SIDES = (
    ("1", "a", "left", "first", "ref", "reference", "bio_ref", "gallery", "enrol", "enroll", "claimed"),
    ("2", "b", "right", "second", "probe", "query", "verif", "test", "real"),
)
_FILES = ("file", "filename", "filepath", "path", "image", "img", "image_path", "img_path", "image_name", "photo")
_PEOPLE = ("person", "person_id", "subject", "subject_id", "identity", "id")
_LABELS = ("label", "same", "is_same", "same_person", "is_same_person", "genuine", "is_genuine", "is_mated")
_TRUTHS = ("truth", "ground_truth", "gt", "y_true", "y", "target", "class", "match", "is_match")
_MEASURES = ("cosine", "cos", "euclidean", "l2")


def meaning(name: str, headings: Iterable[str]) -> dict[str, str]:
    """Aliases that all stand for one column."""
    return dict.fromkeys(headings, name)


def sided(names: tuple[str, str], stems: Iterable[str]) -> dict[str, str]:
    """Aliases such as `image1` and `probe_image` for the two sides of a pair."""
    aliases: dict[str, str] = {}
    for stem in stems:
        for name, words in zip(names, _SIDES, strict=True):
            for word in words:
                aliases |= meaning(name, (f"{stem}_{word}", f"{word}_{stem}"))
    return aliases


FILE = meaning("file", (*_FILES, "name", "name_id", "image_id"))
PERSON = meaning("person", _PEOPLE)
MATED = meaning("mated", (*_LABELS, *_TRUTHS))
PAIR_FILES = sided(("reference", "probe"), _FILES) | {"ref": "reference"}
PAIR_PEOPLE = sided(PEOPLE, _PEOPLE)
SCORE = meaning("score", ("scores", "similarity", "sim", "similarity_score", "cosine", "cos_sim", "cosine_similarity"))
DISTANCE = meaning("distance", ("distances", "dist", *(f"{measure}_distance" for measure in _MEASURES)))
