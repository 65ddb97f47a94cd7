"""The headings that people give their columns, and the proper name for each. Case and `_` do not count."""

from collections.abc import Iterable, Iterator

PEOPLE = ("reference_person", "probe_person")

_REFERENCE_WORDS = ("1", "a", "left", "first", "ref", "reference", "bio_ref", "gallery", "enrol", "enroll", "claimed")
_PROBE_WORDS = ("2", "b", "right", "second", "probe", "query", "verif", "test", "real")
_FILES = ("file", "filename", "filepath", "path", "image", "img", "image_path", "img_path", "image_name", "photo")
_PEOPLE = ("person", "person_id", "subject", "subject_id", "identity", "id")
_LABELS = ("label", "same", "is_same", "same_person", "is_same_person", "genuine", "is_genuine", "is_mated")
_TRUTHS = ("truth", "ground_truth", "gt", "y_true", "y", "target", "class", "match", "is_match")
_DISTANCES = ("distances", "dist", "cosine_distance", "cos_distance", "euclidean_distance", "l2_distance")


def meaning(name: str, headings: Iterable[str]) -> dict[str, str]:
    """Aliases that all stand for one column."""
    return dict.fromkeys(headings, name)


def sided(names: tuple[str, str], stems: Iterable[str]) -> dict[str, str]:
    """Aliases such as `image1` and `probe_image` for two columns: the reference's, and the probe's."""
    reference, probe = names
    aliases: dict[str, str] = {}
    for stem in stems:
        aliases |= meaning(reference, _joined(stem, _REFERENCE_WORDS))
        aliases |= meaning(probe, _joined(stem, _PROBE_WORDS))
    return aliases


def _joined(stem: str, words: Iterable[str]) -> Iterator[str]:
    """The stem with each word after it, and before it."""
    for word in words:
        yield f"{stem}_{word}"
        yield f"{word}_{stem}"


FILE = meaning("file", (*_FILES, "name", "name_id", "image_id"))
PERSON = meaning("person", _PEOPLE)
MATED = meaning("mated", (*_LABELS, *_TRUTHS))
PAIR_FILES = sided(("reference", "probe"), _FILES) | {"ref": "reference"}
PAIR_PEOPLE = sided(PEOPLE, _PEOPLE)
SCORE = meaning("score", ("scores", "similarity", "sim", "similarity_score", "cosine", "cos_sim", "cosine_similarity"))
DISTANCE = meaning("distance", _DISTANCES)
