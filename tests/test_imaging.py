import io
import struct
import tarfile
import zlib

import cv2
import numpy as np
import pytest
import torch
from PIL import Image
from scipy.optimize import least_squares
from torch.utils.data import DataLoader

from faceuq import FaceuqError
from faceuq.datamodules import Degradation, Folders
from faceuq.datamodules.loading import BalancedBatches, Batches
from faceuq.imaging.acquisition import Acquirer
from faceuq.imaging.crops import TEMPLATE, Crop, Location, cut, similarity
from faceuq.imaging.decoding import UnusableImage, decode
from faceuq.records import Status

PICTURE = cv2.resize(np.random.default_rng(0).integers(256, size=(4, 6, 3), dtype=np.uint8), (60, 40))


def saved(image, kind="PNG", **options):
    buffer = io.BytesIO()
    (image if isinstance(image, Image.Image) else Image.fromarray(image)).save(buffer, kind, **options)
    return buffer.getvalue()


def test_grey_alpha_and_16_bit_images_become_rgb():
    grey = PICTURE[..., 0]
    assert np.array_equal(decode(saved(PICTURE)), PICTURE)
    assert np.array_equal(decode(saved(np.dstack([PICTURE, grey]))), PICTURE)
    for data in (saved(grey), saved(grey, "PPM"), saved(grey.astype(np.uint16) * 257)):
        assert np.array_equal(decode(data), np.dstack([grey] * 3))


def test_exif_rotation_is_applied_unless_coordinates_refer_to_stored_pixels():
    exif = Image.Exif()
    exif[0x0112] = 6
    data = saved(np.rot90(PICTURE).copy(), "JPEG", exif=exif, quality=98)
    assert np.abs(decode(data).astype(int) - PICTURE).mean() < 5
    assert decode(data, upright=False).shape == (60, 40, 3)


def enormous_png(side):
    header = b"IHDR" + struct.pack(">II", side, side) + saved(PICTURE)[24:29]
    return saved(PICTURE)[:12] + header + struct.pack(">I", zlib.crc32(header)) + saved(PICTURE)[33:]


@pytest.mark.parametrize(
    ("data", "status"),
    [
        (b"", Status.UNREADABLE),
        (b"<html>not found</html>", Status.UNREADABLE),
        (saved(PICTURE, "JPEG")[:-300], Status.UNREADABLE),
        (saved(PICTURE)[:-300], Status.UNREADABLE),
        (enormous_png(12_000), Status.TOO_LARGE),
        (enormous_png(60_000), Status.TOO_LARGE),
    ],
    ids=["empty", "text", "cut jpeg", "cut png", "large", "enormous"],
)
def test_unusable_files(data, status):
    with pytest.raises(UnusableImage, match=status.label):
        decode(data)


@pytest.mark.parametrize("seed", range(3))
def test_alignment_is_the_least_squares_similarity(seed):
    points = TEMPLATE @ [[1.5, 0.4], [-0.4, 1.5]] + np.random.default_rng(seed).normal(30, 3, (5, 2))
    a, b, x, y = least_squares(
        lambda p: (points @ [[p[0], p[1]], [-p[1], p[0]]] + p[2:] - TEMPLATE).ravel(), [1, 0, 0, 0]
    ).x
    np.testing.assert_allclose(similarity(points, TEMPLATE), [[a, -b, x], [b, a, y]], atol=1e-5)


def test_the_box_crop_is_vggface2s():
    image = np.dstack([*np.mgrid[:250, :250], np.zeros((250, 250))]).astype(np.uint8)
    crop = cut(image, Location.of_box(np.array([90.0, 70, 60, 100])), Crop("box", 224))
    half = 1.3 * 87.5 * 224 / 256 / 2
    np.testing.assert_allclose([crop[0, 0, :2], crop[-1, -1, :2]], [[120 - half] * 2, [120 + half - 1] * 2], atol=1.5)


def test_only_an_image_of_the_input_size_counts_as_aligned(tmp_path):
    (detector := tmp_path / "detector.onnx").write_bytes(b"not a model")
    square = np.zeros((32, 32, 3), np.uint8)
    assert Acquirer([Crop(size=32)], detector=detector).image(square).status == Status.ALREADY_ALIGNED
    assert Acquirer([Crop(size=32)], aligned=True).image(PICTURE).status == Status.RESIZED_AS_ALIGNED
    for acquirer, image in (
        (Acquirer([Crop(size=32)], detector=detector), PICTURE),
        (Acquirer([Crop(size=32)], False, detector), square),
    ):
        with pytest.raises(FaceuqError, match="not a YuNet model"):
            acquirer.image(image)


def test_detection_at_any_size_and_among_several_faces(real_data):
    with tarfile.open(real_data / "lfw/unaligned.tar.gz") as tar:
        first, *_, last = (decode(tar.extractfile(member).read()) for member in tar)
    acquirer = Acquirer([crop := Crop()], detector=real_data / "models/face_detection_yunet_2023mar.onnx")
    expected = acquirer.image(first).images[crop]
    scene = np.pad(first, ((300, 900), (1400, 200), (0, 0)))
    with_bystander = np.hstack([np.zeros_like(first), first, np.pad(last[::2, ::2], ((60, 65), (60, 65), (0, 0)))])
    for image in (cv2.resize(first, (3000, 3000)), scene, with_bystander):
        acquired = acquirer.image(image)
        assert acquired.status == Status.DETECTED
        assert np.corrcoef(acquired.images[crop].ravel(), expected.ravel())[0, 1] > 0.8
    assert acquirer.image(np.hstack([first, last])).status == Status.ONE_OF_SEVERAL
    assert acquirer.image(np.full((300, 200, 3), 128, np.uint8)).status == Status.NO_FACE_FOUND


def test_degradations_follow_the_seed_and_differ_between_faces_and_epochs(faces):
    data, noise = Folders(faces, crop={"size": 32}), Degradation({"GaussNoise": {}}, 1.0)

    def images(workers, seed=0, position=0):
        draws = BalancedBatches(np.arange(10), data.dataset.faces.person[:10], 5, 5, 0, lambda: position)
        batches = Batches(data.dataset.faces, data.acquirer, [noise], seed)
        context = "fork" if workers else None
        loader = DataLoader(batches, None, sampler=draws, num_workers=workers, multiprocessing_context=context)
        return torch.cat([batch.images[Crop(size=32)] for batch in loader])

    assert torch.equal(images(0), images(2))
    assert len(torch.cat([images(2), images(2, position=2), images(2, seed=1)]).unique(dim=0)) == 30


@pytest.mark.parametrize("transforms", [{"ImageCompression": {"quality_lower": 10}}, {"NoSuchThing": {}}])
def test_a_misspelt_transform_is_refused(transforms):
    with pytest.raises(FaceuqError, match="cannot be built"):
        Degradation(transforms, 1.0)


def test_batches_are_balanced_over_people_and_disjoint_streams_for_processes():
    person = np.repeat(np.arange(20), [500] + [6] * 19)
    streams = [BalancedBatches(np.arange(614), person, 12, 4, 0, lambda: 7, rank, 2) for rank in (0, 1)]
    draws = [draw for stream in streams for draw in stream]
    assert sorted(draw.number for draw in draws) == list(range(14, 14 + 2 * len(streams[0])))
    assert all(len(set(draw.rows)) == 12 and len(set(person[draw.rows])) == 3 for draw in draws)
    assert np.mean([person[draw.rows] == 0 for draw in draws]) < 0.12
