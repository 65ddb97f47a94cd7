import functools
import hashlib
import http.server
import io
import os
import pickle
import tarfile
import threading

import miniatures
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import TINY, evaluate, run, write_face, write_lines
from sklearn.metrics import roc_curve

from faceuq import FaceuqError
from faceuq import datamodules as data
from faceuq.datamodules import lfw as lfw_module
from faceuq.imaging.decoding import UnusableImage
from faceuq.records import Status


def counts(dataset):
    return len(dataset.faces), int(dataset.pairs.mated.sum()), int((~dataset.pairs.mated).sum())


def test_folders_pass_over_litter_and_say_what_else_they_leave_out(tmp_path):
    for name in ("a/1.JPG", "a/trip/2.jpeg", "b/1.png", "a/._1.JPG", ".hidden/1.jpg", "loose.jpg"):
        write_face(tmp_path / name)
    for name in ("a/.DS_Store", "b/Thumbs.db", "a/notes.txt"):
        (tmp_path / name).write_text("x")
    (tmp_path / "a/loop").symlink_to(tmp_path)
    dataset = data.Folders(tmp_path).benchmark()
    assert dataset.faces.names.to_pylist() == ["a/1.JPG", "a/trip/2.jpeg", "b/1.png"]
    assert counts(dataset) == (3, 1, 2)
    assert [note[:7] for note in dataset.notes] == ["1 files", "1 image"]


def test_lfw_and_its_kaggle_tables(tmp_path, recognizer):
    rows = miniatures.lfw(tmp_path, "lfw-deepfunneled/lfw-deepfunneled")
    write_lines(tmp_path / "pairs.csv", "name,imagenum1,imagenum2,", *(",".join([*row, ""][:4]) for row in rows))
    official = data.LFW(tmp_path, write_lines(tmp_path / "p.txt", "2\t3", *map("\t".join, rows))).dataset
    assert official.pairs.folds.tolist() == [0] * 6 + [1] * 6
    assert np.array_equal(data.LFW(tmp_path).dataset.pairs.index, official.pairs.index)
    parts = [
        write_lines(tmp_path / f"{size}.csv", "name,a,b", *(",".join(row) for row in rows if len(row) == size))
        for size in (3, 4)
    ]
    assert counts(data.LFW(tmp_path, parts).dataset) == counts(official) == (13, 6, 6)
    assert (
        0.5
        <= evaluate(
            tmp_path / "out", "data=lfw", f"data.root={tmp_path}", f"data.pairs={tmp_path / 'p.txt'}", *recognizer
        )["accuracy"]
        <= 1
    )
    with pytest.raises(FaceuqError, match="11 pairs, but its first line announces 12"):
        data.LFW(tmp_path, write_lines(tmp_path / "p.txt", "2\t3", *map("\t".join, rows[:-1]))).read()


def test_xqlfw_brings_its_quality_scores(tmp_path):
    write_lines(tmp_path / "xqlfw_pairs.txt", *map("\t".join, miniatures.lfw(tmp_path, "xqlfw_aligned_112")))
    write_lines(
        tmp_path / "xqlfw_scores.txt",
        "ID Num Score",
        *(f"Generated_{who}\t{at}\t0.{who}{at}" for who in range(7) for at in (1, 2)),
    )
    assert data.XQLFW(tmp_path).dataset.faces.qualities["xqlfw_quality"][:2].tolist() == [0.01, 0.11]
    assert counts(data.XQLFW(tmp_path, "huber").benchmark()) == (14, 7, 84)


def test_calfw_takes_each_fold_from_both_classes(tmp_path):
    write_face(tmp_path / "aligned images/A_0_1.jpg")
    write_lines(
        tmp_path / "pairs_CALFW.txt",
        *(f"A_{at}_{side}.jpg {at // 2 + 1}" for at in range(20) for side in (1, 2)),
        *(f"{who}_{at}_1.jpg 0" for at in range(20) for who in "AB"),
    )
    dataset = data.CrossLFW(tmp_path).dataset
    assert dataset.pairs.folds.tolist() == np.tile(np.arange(20) // 2, 2).tolist()
    assert dataset.faces.source.location.endswith("aligned images")


@pytest.fixture
def served(tmp_path, monkeypatch):
    monkeypatch.setenv("FACEUQ_CACHE", str(tmp_path / "cache"))
    server = http.server.ThreadingHTTPServer(
        ("127.0.0.1", 0), functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    )
    threading.Thread(target=server.serve_forever, daemon=True).start()
    yield lambda name: (
        f"http://127.0.0.1:{server.server_port}/{name}",
        hashlib.sha256((tmp_path / name).read_bytes()).hexdigest(),
    )
    server.shutdown()


def test_lfw_is_downloaded_and_checked(tmp_path, served, monkeypatch):
    write_lines(tmp_path / "pairs.txt", "2\t3", *map("\t".join, miniatures.lfw(tmp_path)))
    with tarfile.open(tmp_path / "lfw.tgz", "w:gz") as tar:
        tar.add(tmp_path / "lfw", "lfw")
    with pytest.raises(FaceuqError, match="SHA256"):
        lfw_module.download((served("lfw.tgz")[0], "0" * 64), served("pairs.txt"))
    monkeypatch.setattr(
        lfw_module, "download", functools.partial(lfw_module.download, served("lfw.tgz"), served("pairs.txt"))
    )
    faces = data.LFW().dataset.faces
    assert None not in faces.source.stamps(faces.names.to_pylist())


def test_an_archive_cannot_write_outside_its_folder(tmp_path, served):
    with tarfile.open(tmp_path / "lfw.tgz", "w:gz") as tar:
        tar.addfile(tarfile.TarInfo("../../escaped"), io.BytesIO())
    with pytest.raises(FaceuqError, match="outside"):
        lfw_module.download(served("lfw.tgz"), served(write_lines(tmp_path / "pairs.txt", "x").name))
    assert not list(tmp_path.glob("**/escaped"))


def test_adience(tmp_path):
    for fold in range(5):
        rows = [
            f"7@N0\t{at}.jpg\t{fold}\t{age}\t{gender}\t0"
            for at, age, gender in [(1, "(25, 23)", "m"), (1, "(25, 23)", "m"), (2, "None", ""), (3, "57", "u")]
        ]
        write_lines(tmp_path / f"fold_{fold}_data.txt", "user_id\toriginal_image\tface_id\tage\tgender\tx", *rows)
    dataset = data.Adience(tmp_path).benchmark()
    assert counts(dataset)[:2] == (15, 15)
    assert dataset.faces.names[0].as_py() == "7@N0/coarse_tilt_aligned_face.0.1.jpg"
    assert [dataset.faces.attributes[name][:3].to_pylist() for name in ("age", "gender")] == [
        ["25-32", "", "60-100"],
        ["m", "", ""],
    ]


@pytest.mark.parametrize("flat", [False, True])
def test_ijb_in_nists_layouts(tmp_path, recognizer, flat):
    miniatures.ijb_nist(tmp_path / "IJB-C", flat)
    sets, covariate = (data.IJB(tmp_path, protocol=protocol).dataset for protocol in ("sets", "covariate"))
    assert counts(sets) == (72, 12, 132)
    assert len(set(sets.templates.medium)) == 48
    assert counts(covariate) == (72, 48, 528)
    assert covariate.templates is None
    results = evaluate(
        tmp_path / "out",
        "data=ijbc",
        f"data.root={tmp_path}",
        "data.protocol=covariate" if flat else "data.protocol=sets",
        *recognizer,
    )
    assert set(results["groups"]["gender"]) == {"0", "1", "mixed"}


def test_one_option_gives_insightfaces_scores_and_figures(tmp_path):
    miniatures.ijb_insightface(tmp_path / "IJBB", "ijbb")
    template, subject, _, medium = map(np.array, zip(*miniatures.ijb_members(), strict=True))
    rng = np.random.default_rng(0)
    embeddings = (rng.normal(size=(13, 16))[subject] + 2 * rng.normal(size=(72, 16))).astype(np.float32)
    np.save(tmp_path / "e.npy", embeddings)
    options = ["data=ijbb", f"data.root={tmp_path}", f"data.embeddings={tmp_path / 'e.npy'}", "convention=insightface"]
    results, table = (evaluate(tmp_path / "out", *options), pq.read_table(tmp_path / "out/pairs.parquet").to_pandas())
    weighted = embeddings * (0.5 + np.arange(72) % 5 / 10)[:, None]
    pooled = {
        str(each): sum(weighted[medium == at].mean(0) for at in set(medium[template == each])) for each in template
    }
    expected = [
        pooled[a] @ pooled[b] / np.linalg.norm(pooled[a]) / np.linalg.norm(pooled[b])
        for a, b in zip(table.reference, table.probe, strict=True)
    ]
    np.testing.assert_allclose(table.score, expected, atol=1e-5)
    fpr, tpr = (values[::-1] for values in roc_curve(table.mated, expected)[:2])
    assert [point["tar"] for point in results["operating_points"]] == pytest.approx(
        [tpr[np.abs(fpr - target).argmin()] for target in (0.01, 0.1)]
    )


def test_ijb_images_are_warped_mirrored_and_pooled_by_every_estimator(tmp_path, recognizer):
    miniatures.ijb_insightface(tmp_path)
    results = evaluate(tmp_path / "out", "data=ijbc", f"data.root={tmp_path}", "convention=insightface", *recognizer)
    assert set(results["pooling"]) == {"mean", "insightface", "score_uncertainty", "embedding_norm", "ser_fiq"}
    assert "mirrored" in results["run"]["network"]
    write_lines(tmp_path / "meta/ijbc_template_pair_label.txt", "1 101 1", "1 5555 0")
    with pytest.raises(FaceuqError, match=r"line 2: .*5555.* not in the template lists"):
        data.IJB(tmp_path).read()


@pytest.mark.parametrize("header", [True, False])
def test_recordio(tmp_path, header):
    images = miniatures.recordio(tmp_path, header)
    faces = data.RecordIO(tmp_path).dataset.faces
    assert [faces.source.read(name) for name in faces.names.to_pylist()] == images
    assert faces.person.tolist() == (np.arange(24) // 4).tolist()
    os.truncate(tmp_path / "train.rec", 2000)
    with pytest.raises(FaceuqError, match="complete"):
        data.RecordIO(tmp_path).read()


def test_a_record_past_the_limit_is_not_read(tmp_path):
    (tmp_path / "train.rec").write_bytes(miniatures.MAGIC + (2**29 - 1).to_bytes(4, "little"))
    with pytest.raises(UnusableImage, match=Status.TOO_LARGE.label):
        data.recordio.RecordFile(str(tmp_path / "train.rec")).read("0")


def test_vggface2_has_a_cached_index_that_follows_its_lists(tmp_path, monkeypatch):
    monkeypatch.setenv("FACEUQ_CACHE", str(tmp_path / "cache"))
    miniatures.vggface2(tmp_path)
    faces = data.VGGFace2(tmp_path).dataset.faces
    assert faces.boxes[:3, 0].tolist() == [0, 1, 2]
    assert faces.landmarks.shape == (24, 5, 2)
    assert faces.attributes["gender"].to_pylist() == ["f"] * 4 + ["m"] * 20
    (index,) = (tmp_path / "cache/indexes").iterdir()
    written = index.stat().st_ino
    assert not data.VGGFace2(tmp_path).dataset.faces.boxes.flags.owndata
    assert index.stat().st_ino == written
    del faces
    index.write_bytes(index.read_bytes()[:-40] + bytes(40))
    assert len(data.VGGFace2(tmp_path).dataset.faces) == 24
    write_lines(tmp_path / "train_list.txt", "n000002/0001_01.jpg")
    assert len(data.VGGFace2(tmp_path).dataset.faces) == 1


@pytest.mark.parametrize("layout", ["vggface2", "recordio"])
def test_training_on_the_large_layouts_with_the_papers_recipe(tmp_path, layout):
    getattr(miniatures, layout)(tmp_path)
    small = ["budget.epochs=1", "budget.batch_size=8", "model.backbone=test_resnet", *TINY[-3:]]
    run(
        "train",
        "experiment=classifier",
        f"data={layout}",
        f"data.root={tmp_path}",
        *small,
        f"output_dir={tmp_path / 'out'}",
    )
    assert (tmp_path / "out/recognizer.safetensors").exists()


@pytest.mark.parametrize(
    ("wrap", "protocol"),
    [
        (bytes, 2),
        (bytes, 4),
        (functools.partial(np.frombuffer, dtype=np.uint8), 4),
        (functools.partial(np.frombuffer, dtype=np.uint8), 5),
    ],
)
def test_verification_packs(tmp_path, wrap, protocol):
    dataset = data.VerificationPack(miniatures.verification_pack(tmp_path, wrap, protocol)).dataset
    assert counts(dataset) == (30, 10, 10)
    assert dataset.mirror
    assert dataset.pairs.folds.tolist() == (np.arange(20) // 2).tolist()
    assert dataset.faces.source.read("0") == (tmp_path / "source/0.jpg").read_bytes()


def test_a_python_2_pack(tmp_path):
    (tmp_path / "old.bin").write_bytes(b"\x80\x02](U\x02\xff\xd8U\x02\xff\xd9e]\x88a\x86.")
    assert data.VerificationPack(tmp_path / "old.bin").dataset.faces.source.read("1") == b"\xff\xd9"


def test_a_pack_cannot_run_code(tmp_path):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    (tmp_path / "bad.bin").write_bytes(pickle.dumps(([Payload()], [True])))
    with pytest.raises(FaceuqError, match="would run"):
        data.VerificationPack(tmp_path / "bad.bin").read()
    assert not (tmp_path / "ran").exists()


def test_embeddings_in_each_format_agree(tmp_path):
    rng = np.random.default_rng(0)
    matrix = (np.repeat(rng.normal(size=(20, 8)), 2, axis=0) + rng.normal(size=(40, 8))).astype(np.float32)
    names = [f"p{at // 2}/{at % 2}.jpg" for at in range(40)]
    np.savez(tmp_path / "e.npz", embeddings=matrix, names=names)
    pq.write_table(
        pa.table({"name": names, "embedding": list(matrix), "person": np.arange(40) // 2}), tmp_path / "e.parquet"
    )
    write_lines(
        tmp_path / "feat.list", *(f"{name} {' '.join(map(str, row))} " for name, row in zip(names, matrix, strict=True))
    )
    results = [
        evaluate(tmp_path / file[-3:], "data=embeddings", f"data.path={tmp_path / file}")
        for file in ("e.npz", "e.parquet", "feat.list")
    ]
    assert len({(each["eer"], each["pauc"]["embedding_norm"]) for each in results}) == 1
    listed = write_lines(tmp_path / "pair.list", *(f"{2 * at} {2 * at + 1} {at % 2}" for at in range(20)))
    assert counts(data.Embeddings(tmp_path / "feat.list", listed).dataset) == (40, 10, 10)
    np.savez(tmp_path / "objects.npz", embeddings=matrix, names=np.array(names, dtype=object))
    with pytest.raises(FaceuqError, match="could run code"):
        data.Embeddings(tmp_path / "objects.npz").read()


def test_qualities_are_matched_across_roots_and_ofiqs_failures_are_missing(tmp_path):
    for name in ("a/1.jpg", "a/2.jpg", "b/1.jpg"):
        write_face(tmp_path / "faces" / name)
    ofiq = write_lines(
        tmp_path / "q.csv",
        "Filename;UnifiedQualityScore;UnifiedQualityScore.scalar;",
        "C:\\x\\b\\1.png;24.3;63",
        "C:\\x\\a\\1.png;0;-1",
        "C:\\x\\a\\2.png;20;41",
    )
    np.testing.assert_array_equal(
        data.Folders(tmp_path / "faces", qualities={"ofiq": ofiq}).dataset.faces.qualities["ofiq"], [np.nan, 41, 63]
    )
    with pytest.raises(FaceuqError, match="twice, with different values"):
        data.Folders(
            tmp_path / "faces", qualities={"q": write_lines(tmp_path / "q.txt", "a/1.jpg 0.5", "a/1.jpg 0.6")}
        ).benchmark()


def test_the_real_protocol_files(real_data, tmp_path):
    protocols = real_data / "protocols"
    adience = data.Adience(protocols / "adience").benchmark()
    assert (*counts(adience)[:2], len(adience.faces.people)) == (19_370, 686_268, 2284)
    assert counts(data.XQLFW(protocols / "xqlfw").dataset) == (7263, 3000, 3000)
    assert counts(data.LFW(real_data / "lfw").dataset) == (7701, 3000, 3000)
    four, five = (data.Scores(protocols / f"bob_bio/dev-{columns}col.txt").dataset for columns in (4, 5))
    assert np.array_equal(four.pairs.mated, five.pairs.mated)
    assert np.isnan(data.Scores(protocols / "bob_measure/dev-1.txt").dataset.scores).sum() == 54
    histogram = data.Scores(
        protocols / "pyeer/hist/exp1_true.txt", protocols / "pyeer/hist/exp1_false.txt", histogram=True
    ).dataset
    listed = data.Scores(
        protocols / "pyeer/non_hist/exp3_true.txt", protocols / "pyeer/non_hist/exp3_false.txt"
    ).dataset
    assert np.array_equal(np.sort(histogram.scores), np.sort(listed.scores))
    assert data.Embeddings(protocols / "magface/feat.list").dataset.embeddings.shape == (10, 512)
    write_face(tmp_path / "a/b-01-smile.jpg")
    assert data.Folders(tmp_path, qualities={"ofiq": protocols / "ofiq/expected_results.csv"}).dataset.faces.qualities[
        "ofiq"
    ].tolist() == [63]


def test_names_match_however_their_accents_are_stored(tmp_path):
    write_face(tmp_path / "faces/Jose\u0301/\u00e9.jpg")
    listing = write_lines(tmp_path / "q.txt", "Jos\u00e9/e\u0301.jpg 0.5")
    assert data.Folders(tmp_path / "faces", qualities={"q": listing}).dataset.faces.qualities["q"].tolist() == [0.5]
