"""Generated faces, embeddings and pair lists, some of IJB-C's sizes and in its layouts."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from faceuq.imaging.crops import TEMPLATE
from faceuq.records import Array, Faces

DIMENSIONS = 512  # of an embedding
PER_PERSON = 8  # faces, in the data that is not shaped like IJB-C

# IJB-C's set protocol, which has one gallery template for each person.
PEOPLE = 3531
PROBES = 19_593  # templates
SET_FACES = 469_375
SET_PAIRS = 15_658_489

# IJB-C's covariate protocol.
FACES = 140_739
PAIRS = 47_404_001
MATED = 7_819_362

_TEMPLATE_IDS = 190_000  # IJB-C's ids are scattered below this
_MEDIA = 8  # at most, in a template
_ATTRIBUTE_VALUES = {"GENDER": 2, "SKINTONE": 6, "AGE": 70}

# A face is its person's centre plus noise, whose size is a factor times `_NOISELESS - quality`.
_NOISELESS = 1.2  # above any quality, so that every face has some noise
_SET_NOISE = 12  # large, since pooling removes most of it
_COVARIATE_NOISE = 3
_LABELLED_NOISE = 4

_LAST_FILE = "person.npy"  # of a protocol: a folder that holds it is complete


def write_table(path: Path, columns: Mapping[str, Any], separator: str = " ", header: bool = False) -> None:
    """Write the columns as text, without quotes."""
    path.parent.mkdir(parents=True, exist_ok=True)
    options = pyarrow.csv.WriteOptions(
        include_header=header, delimiter=separator, quoting_style="none", quoting_header="none"
    )
    pyarrow.csv.write_csv(pa.table(columns), path, options)


def drawn_faces(root: Path, split: str, people: int, size: int = 64) -> tuple[Path, Faces]:
    """The folder and the table of generated images of this size, which are written below `root` on first use."""
    from faceuq.datamodules import Synthetic  # brings Lightning, which would count in every job's peak memory

    faces = Synthetic(split, people, PER_PERSON, size, root).dataset.faces
    assert faces.source is not None
    return Path(faces.source.location), faces


def labelled_faces(count: int) -> tuple[Array, Array, Array]:
    """Embeddings, person numbers and qualities, with eight faces of each person."""
    rng = np.random.default_rng(2)
    person = np.arange(count) // PER_PERSON
    quality = rng.random(count, np.float32)
    noise = rng.standard_normal((count, DIMENSIONS), np.float32) * _LABELLED_NOISE * (_NOISELESS - quality[:, None])
    embeddings = rng.standard_normal((count, DIMENSIONS), np.float32)[person] + noise
    return embeddings, person, quality


def made_up_std(embeddings: Array) -> Array:
    """Values to stand in for the embeddings' spread under dropout: small, positive, and unrelated to them."""
    return np.abs(embeddings[::-1]) / 100


def _file_names(count: int) -> list[str]:
    return [f"{number}.jpg" for number in range(1, count + 1)]


def _save_faces(folder: Path, person: Array, noise: float, rng: np.random.Generator) -> None:
    """Save an embedding, a quality and the person for each face."""
    quality = rng.random(len(person), np.float32)
    embeddings = rng.standard_normal((len(person), DIMENSIONS), np.float32)
    embeddings *= noise * (_NOISELESS - quality[:, None])
    embeddings += rng.standard_normal((PEOPLE, DIMENSIONS), np.float32)[person]
    np.save(folder / "embeddings.npy", embeddings)
    np.save(folder / "quality.npy", quality)
    np.save(folder / _LAST_FILE, person)


def _each_then_any(choices: int, count: int, rng: np.random.Generator) -> Array:
    """`count` numbers below `choices`: each of them once, and then random ones."""
    return np.concatenate([np.arange(choices), rng.integers(choices, size=count - choices)])


def _set_pairs(probe_owner: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """The person and the probe number of each pair: all mated pairs and random others, in order of person."""
    lot = rng.random((PEOPLE, PROBES), np.float32)
    lot[probe_owner, np.arange(PROBES)] = -1  # the lowest lots are taken
    cells = np.sort(np.argpartition(lot.ravel(), SET_PAIRS)[:SET_PAIRS])
    return np.divmod(cells, PROBES)


def set_protocol(root: Path) -> Path:
    """The folder of a set protocol in the layout of InsightFace's release, which is written on first use.

    Each probe template meets one mated and about 800 other gallery templates.
    """
    folder = root / "sets"
    if (folder / _LAST_FILE).exists():
        return folder
    rng = np.random.default_rng(0)
    templates = PEOPLE + PROBES  # the gallery's come first
    owner = _each_then_any(PEOPLE, templates, rng)
    ids = np.sort(rng.choice(_TEMPLATE_IDS, templates, replace=False))
    template = np.sort(_each_then_any(templates, SET_FACES, rng))
    gallery, probe = _set_pairs(owner[PEOPLE:], rng)
    probe += PEOPLE

    names = _file_names(SET_FACES)
    medium = template * _MEDIA + rng.integers(_MEDIA, size=SET_FACES)
    write_table(folder / "meta/ijbc_face_tid_mid.txt", {"name": names, "template": ids[template], "medium": medium})

    detections: dict[str, Any] = {"name": names}
    for at, coordinate in enumerate(TEMPLATE.ravel()):
        detections[str(at)] = (coordinate + rng.normal(size=SET_FACES)).round(3)
    detections["score"] = rng.uniform(0.5, 1, SET_FACES).round(3)
    write_table(folder / "meta/ijbc_name_5pts_score.txt", detections)

    mated = (gallery == owner[probe]).astype(np.int8)
    write_table(folder / "meta/ijbc_template_pair_label.txt", {"a": ids[gallery], "b": ids[probe], "mated": mated})
    _save_faces(folder, owner[template], _SET_NOISE, rng)
    return folder


def _covariate_pairs(person: Array, rng: np.random.Generator) -> Array:
    """Random pairs of faces, of which about `MATED` are made mated. `person` is ascending."""
    pairs = rng.integers(FACES, size=(PAIRS, 2), dtype=np.int32)
    mated = np.flatnonzero(rng.random(PAIRS, np.float32) < MATED / PAIRS)
    reference = pairs[mated, 0]
    sizes = np.bincount(person)
    first_face = (sizes.cumsum() - sizes)[person[reference]]
    size = sizes[person[reference]]
    # The probe lies some steps on from the reference, going round the person's faces.
    steps = rng.integers(1, size)
    pairs[mated, 1] = first_face + (reference - first_face + steps) % size
    return pairs


def _covariate_faces(person: Array, rng: np.random.Generator) -> dict[str, Any]:
    """The columns of NIST's list of faces."""
    columns = {"TEMPLATE_ID": np.arange(FACES), "SUBJECT_ID": person, "FILENAME": _file_names(FACES)}
    for name in ("SIGHTING_ID", "FACE_X", "FACE_Y", "FACE_WIDTH", "FACE_HEIGHT"):
        columns[name] = rng.integers(20, 90, FACES)  # any will do, since no image is cut
    for name, values in _ATTRIBUTE_VALUES.items():
        columns[name] = rng.integers(values, size=PEOPLE)[person]
    return columns


def covariate_protocol(root: Path) -> Path:
    """The folder of a covariate protocol in NIST's flat layout, which is written on first use.

    The pairs are scattered and in no order, which is the hardest case.
    """
    folder = root / "covariate"
    if (folder / _LAST_FILE).exists():
        return folder
    rng = np.random.default_rng(1)
    person = np.sort(rng.integers(PEOPLE, size=FACES))
    pairs = _covariate_pairs(person, rng)
    faces = _covariate_faces(person, rng)
    write_table(folder / "protocols/ijbc_11_covariate_probe_reference.csv", faces, ",", header=True)
    write_table(folder / "protocols/ijbc_11_covariate_matches.csv", {"a": pairs[:, 0], "b": pairs[:, 1]}, ",")
    np.save(folder / "pairs.npy", pairs)
    _save_faces(folder, person, _COVARIATE_NOISE, rng)
    return folder
