"""Generated embeddings and pair lists, of IJB-C's sizes and in its layouts."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from faceuq.imaging.crops import TEMPLATE
from faceuq.records import Array

PEOPLE, PROBES, SET_FACES, SET_PAIRS = 3531, 19_593, 469_375, 15_658_489
FACES, PAIRS, MATED = 140_739, 47_404_001, 7_819_362


def write_table(path: Path, columns: dict, separator: str = " ", header: bool = False) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    options = pyarrow.csv.WriteOptions(
        include_header=header, delimiter=separator, quoting_style="none", quoting_header="none"
    )
    pyarrow.csv.write_csv(pa.table(columns), path, options)


def _faces(folder: Path, person: Array, noise: float, rng: np.random.Generator) -> None:
    quality = rng.random(len(person), np.float32)
    embeddings = rng.standard_normal((len(person), 512), np.float32)
    embeddings *= noise * (1.2 - quality[:, None])
    embeddings += rng.standard_normal((PEOPLE, 512), np.float32)[person]
    for name, values in {"embeddings": embeddings, "quality": quality, "person": person}.items():
        np.save(folder / f"{name}.npy", values)


def set_protocol(root: Path) -> Path:
    """InsightFace's release. Each probe template meets one mated and about 800 other gallery templates."""
    folder, rng = root / "sets", np.random.default_rng(0)
    if (folder / "person.npy").exists():
        return folder
    owner = np.concatenate([np.arange(PEOPLE), rng.integers(PEOPLE, size=PROBES)])
    ids = np.sort(rng.choice(190_000, len(owner), replace=False))
    template = np.sort(np.concatenate([np.arange(len(owner)), rng.integers(len(owner), size=SET_FACES - len(owner))]))
    chance = rng.random((PEOPLE, PROBES), np.float32)
    chance[owner[PEOPLE:], np.arange(PROBES)] = -1
    gallery, probe = np.divmod(np.sort(np.argpartition(chance.ravel(), SET_PAIRS)[:SET_PAIRS]), PROBES)
    names = [f"{at + 1}.jpg" for at in range(SET_FACES)]
    medium = template * 8 + rng.integers(8, size=SET_FACES)
    points = {str(at): (value + rng.normal(size=SET_FACES)).round(3) for at, value in enumerate(TEMPLATE.ravel())}
    labels = (gallery == owner[PEOPLE + probe]).astype(np.int8)
    write_table(folder / "meta/ijbc_face_tid_mid.txt", {"name": names, "template": ids[template], "medium": medium})
    write_table(
        folder / "meta/ijbc_name_5pts_score.txt",
        {"name": names, **points, "score": rng.uniform(0.5, 1, SET_FACES).round(3)},
    )
    write_table(
        folder / "meta/ijbc_template_pair_label.txt", {"a": ids[gallery], "b": ids[PEOPLE + probe], "mated": labels}
    )
    _faces(folder, owner[template], 12, rng)
    return folder


def covariate_protocol(root: Path) -> Path:
    """NIST's flat layout. The pairs are scattered and in no order, which is the hardest case."""
    folder, rng = root / "covariate", np.random.default_rng(1)
    if (folder / "person.npy").exists():
        return folder
    person = np.sort(rng.integers(PEOPLE, size=FACES))
    pairs = rng.integers(FACES, size=(PAIRS, 2), dtype=np.int32)
    mated = np.flatnonzero(rng.random(PAIRS, np.float32) < MATED / PAIRS)
    first, last = (
        np.searchsorted(person, np.arange(PEOPLE), side)[person[pairs[mated, 0]]] for side in ("left", "right")
    )
    pairs[mated, 1] = first + (pairs[mated, 0] - first + rng.integers(1, last - first)) % (last - first)
    faces = {
        "TEMPLATE_ID": np.arange(FACES),
        "SUBJECT_ID": person,
        "FILENAME": [f"{at + 1}.jpg" for at in range(FACES)],
    }
    faces |= {
        name: rng.integers(20, 90, FACES) for name in ("SIGHTING_ID", "FACE_X", "FACE_Y", "FACE_WIDTH", "FACE_HEIGHT")
    }
    faces |= {
        name: rng.integers(values, size=PEOPLE)[person]
        for name, values in (("GENDER", 2), ("SKINTONE", 6), ("AGE", 70))
    }
    write_table(folder / "protocols/ijbc_11_covariate_probe_reference.csv", faces, ",", header=True)
    write_table(folder / "protocols/ijbc_11_covariate_matches.csv", {"a": pairs[:, 0], "b": pairs[:, 1]}, ",")
    np.save(folder / "pairs.npy", pairs)
    _faces(folder, person, 3, rng)
    return folder


def labelled_faces(count: int) -> tuple[Array, Array, Array]:
    """Embeddings, person numbers and qualities, with eight faces of each person."""
    rng, person = np.random.default_rng(2), np.arange(count) // 8
    quality = rng.random(count, np.float32)
    noise = rng.standard_normal((count, 512), np.float32) * 4 * (1.2 - quality[:, None])
    return rng.standard_normal((count, 512), np.float32)[person] + noise, person, quality
