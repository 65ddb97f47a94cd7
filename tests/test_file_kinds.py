"""Encodings, archives, workbooks, array files and image formats that people really have."""

import io
import os
import pickle
import zipfile

import numpy as np
import pandas as pd
import pillow_heif
import pytest
import torch
from helpers import evaluate, random_embeddings, write_face, write_lines
from PIL import Image
from safetensors.torch import save_file
from scipy.io import savemat
from test_imaging import PICTURE, saved

from faceuq import FaceuqError, limits
from faceuq.datamodules import Embeddings, Folders, PairList, Scores
from faceuq.imaging.decoding import decode, from_pillow

TABLE = pd.DataFrame({"score": [0.75, -0.125, 0.5], "mated": [1, 0, 0], "group": ["Zürich", "São Paulo €", "7"]})
WRITERS = {
    "utf16.txt": lambda path: TABLE.to_csv(path, index=False, sep="\t", encoding="utf-16"),
    "excel.csv": lambda path: TABLE.to_csv(path, index=False, sep=";", decimal=",", encoding="cp1252"),
    "mac.csv": lambda path: TABLE.to_csv(path, index=False, lineterminator="\r"),
    **{f"s.csv.{ending}": TABLE.to_csv for ending in ("gz", "bz2", "xz", "zip")},
    "s.xlsx": lambda path: TABLE.astype({"group": object}).replace("7", 7).to_excel(path, startrow=2, startcol=1),
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_table_is_read_however_it_was_saved(tmp_path, name):
    WRITERS[name](tmp_path / name)
    dataset = Scores(tmp_path / name).dataset
    assert dataset.scores.tolist() == TABLE.score.tolist()
    assert dataset.pairs.mated.tolist() == [True, False, False]
    assert dataset.faces.attributes["group"].to_pylist()[::2] == TABLE.group.tolist()


def test_what_cannot_be_read_is_refused_for_its_true_cause(tmp_path, monkeypatch):
    with pd.ExcelWriter(tmp_path / "two.xlsx") as workbook:
        TABLE.to_excel(workbook, sheet_name="day")
        TABLE.to_excel(workbook, sheet_name="night")
    TABLE.to_csv(tmp_path / "whole.csv.gz")
    (tmp_path / "cut.csv.gz").write_bytes((tmp_path / "whole.csv.gz").read_bytes()[:-9])
    (tmp_path / "image.csv").write_bytes(saved(PICTURE))
    write_lines(tmp_path / "text.xlsx", "score,mated")
    with zipfile.ZipFile(tmp_path / "two.zip", "w") as archive:
        for name in ("dev.csv", "eval.csv"):
            archive.writestr(name, TABLE.to_csv())
    causes = {
        "two.xlsx": "day, night",
        "two.zip": "dev.csv, eval.csv",
        "cut.csv.gz": "incomplete",
        "image.csv": "not text",
        "text.xlsx": "not a workbook",
    }
    for name, cause in causes.items():
        with pytest.raises(FaceuqError, match=cause):
            Scores(tmp_path / name).read()
    monkeypatch.setattr(limits, "TEXT_BYTES", 20)
    with pytest.raises(FaceuqError, match="limit of 20 bytes"):
        Scores(tmp_path / "whole.csv.gz").read()


ROWS, PERSON = random_embeddings()
NAMES = [f"p{who}/{at}.jpg" for at, who in enumerate(PERSON)]
ARRAYS = {
    "e.pt": lambda path: torch.save({"embeddings": torch.tensor(ROWS), "labels": torch.tensor(PERSON)}, path),
    "list.pt": lambda path: torch.save({"features": list(torch.tensor(ROWS)[:, None]), "paths": NAMES}, path),
    "by_name.pt": lambda path: torch.save(dict(zip(NAMES, torch.tensor(ROWS), strict=True)), path),
    "e.safetensors": lambda path: save_file({"embeddings": torch.tensor(ROWS), "person": torch.tensor(PERSON)}, path),
    "e.npz": lambda path: np.savez(path, embeddings=ROWS[:, None], person=PERSON.astype(float)),
    "windows.npz": lambda path: np.savez(path, embeddings=ROWS, names=[f"C:/x/{n}".replace("/", "\\") for n in NAMES]),
    "e.pkl": lambda path: path.write_bytes(pickle.dumps({"embeddings": ROWS, "names": np.array(NAMES)})),
    "e.mat": lambda path: savemat(path, {"features": ROWS, "names": NAMES}),
}


@pytest.mark.parametrize("name", ARRAYS)
def test_embeddings_are_read_however_they_were_saved(tmp_path, name):
    ARRAYS[name](tmp_path / name)
    dataset = Embeddings(tmp_path / name).dataset
    assert np.array_equal(dataset.embeddings, ROWS)
    assert np.array_equal(dataset.faces.person, PERSON)


@pytest.mark.parametrize("name", ["e.pt", "e.pkl"])
def test_a_file_of_embeddings_cannot_run_code(tmp_path, name):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    with (tmp_path / name).open("wb") as file:
        (torch.save if name == "e.pt" else pickle.dump)({"embeddings": Payload()}, file)
    with pytest.raises(FaceuqError):
        Embeddings(tmp_path / name).read()
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("kind", ["HEIF", "AVIF", "WEBP", "TIFF", "PNG"])
def test_each_formats_rotation_is_applied(kind):
    exif = Image.Exif()
    exif[0x0112] = 6
    on_its_side = np.rot90(PICTURE).copy()
    if kind == "HEIF":  # Pillow has no plug-in registered for it
        picture = Image.fromarray(on_its_side)
        file = io.BytesIO()
        pillow_heif.from_pillow(picture).save(file, exif=exif.tobytes(), quality=95)
        data = file.getvalue()
    else:
        data = saved(on_its_side, kind, exif=exif.tobytes(), **{} if kind == "TIFF" else {"quality": 95})
    assert np.abs(decode(data).astype(int) - PICTURE).mean() < 6


def test_a_16_bit_pillow_image_is_what_its_file_is():
    data = saved(PICTURE[..., 0].astype(np.uint16) * 257)
    picture = Image.open(io.BytesIO(data))
    assert np.array_equal(from_pillow(picture), decode(data))
    assert np.array_equal(from_pillow(picture.convert("I")), decode(data))


def test_names_that_are_not_utf_8(tmp_path, faces, recognizer):
    root = tmp_path / os.fsdecode(b"\xe9tude")
    for file in sorted(faces.glob("*/*"))[:40]:
        copy = root / os.fsdecode(b"Jos\xe9" + file.parent.name.encode()) / f"ü{file.name}"
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(file.read_bytes())
    results = evaluate(root / "out", "data=folders", f"data.root={root}", *recognizer)
    assert (results["counts"]["faces"], results["counts"]["failed"]) == (40, 0)
    assert "Joségenerated_test_0000/ü" in (root / "out/ranking.csv").read_text()


def test_a_list_finds_its_files_however_their_accents_are_stored(tmp_path):
    data = write_face(tmp_path / "Jose\u0301/1.jpg")
    faces = PairList(write_lines(tmp_path / "p.csv", "Jos\u00e9/1.jpg,Jos\u00e9/1.jpg,1")).dataset.faces
    assert faces.source.read(faces.names[0].as_py()) == data
    write_face(tmp_path / "Jos\u00e9/2.jpg")
    assert Folders(tmp_path).dataset.faces.person.tolist() == [0, 0]
