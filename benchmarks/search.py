"""Searching a million made-up templates, beside faiss' exact index."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F

from faceuq import Gallery, Template, Verifier
from faceuq.records import Array
from faceuq.verifier.calibrator import Calibrator
from faceuq.verifier.candidates import SHORTLIST
from faceuq.verifier.model import FaceModel
from faceuq.verifier.policy import ErrorCurves, Policy
from faceuq.verifier.recipe import ErrorLimits
from faceuq.verifier.seen import Seen
from faceuq.verifier.stage_probe import StageProbe
from faceuq.verifier.template import Contents

from .generated import DIMENSIONS
from .harness import Inputs, Row, apart, in_turns, timed
from .networks import EDGEFACE_XS, random_network

_PEOPLE = 1_000_000
_PROBES = 1000
_ADDED_TOGETHER = 100_000
_CHECKED = 10  # top candidates of each search
_TOLERANCE = 1e-4  # between the scores of stored templates and of their float32 originals
_TRAITS = 16  # of appearance, and as many of condition
_FIT_PAIRS = 100_000


def _verifier() -> Verifier:
    """With the sizes of a default fit for EdgeFace-XS, and weights that mean nothing."""
    torch.manual_seed(0)
    probe = StageProbe(_TRAITS, _TRAITS, DIMENSIONS, _TRAITS, _TRAITS)
    probe.whitening = torch.eye(DIMENSIONS)
    calibrator = Calibrator(similarities=3, conditions=3, effort=3, sets=True).requires_grad_(False)
    calibrator.scale = torch.ones(3)
    calibrator.bounds = torch.tensor([-10.0, 10.0])
    curves = ErrorCurves.fit(torch.randn(_FIT_PAIRS), torch.rand(_FIT_PAIRS) < 0.5, None)
    model = FaceModel(
        calibrator=calibrator,
        policy=Policy.within(ErrorLimits(), curves),
        curves=curves,
        prior=0.5,
        seen=Seen([], []),
        population={},
        recognizer=random_network(EDGEFACE_XS.family, EDGEFACE_XS.variant),
        mirror=False,
        probe=probe,
        novelty_limit=1,
        spread=None,
    )
    return Verifier(model, aligned=True, device="cpu")


def _embeddings() -> tuple[Array, Array]:
    """The gallery's and the probes'. Every second probe is of someone enrolled."""
    generator = torch.Generator().manual_seed(0)
    enrolled = F.normalize(torch.randn(_PEOPLE, DIMENSIONS, generator=generator))
    probes = F.normalize(torch.randn(_PROBES, DIMENSIONS, generator=generator))
    probes[::2] += enrolled[:: 2 * _PEOPLE // _PROBES]
    return enrolled.numpy(), F.normalize(probes).numpy()


def _templates(verifier: Verifier, embeddings: Array) -> list[Template]:
    assert isinstance(verifier.model, FaceModel)
    half, traits = np.full(1, 0.5), np.ones((1, 2 * _TRAITS + 1))
    return [
        Template.pack(verifier.model.template_key, 1, Contents(row[None], half, half, traits)) for row in embeddings
    ]


def _fill(file: Path) -> float:
    """The seconds that storing the templates takes."""
    verifier, (enrolled, _) = _verifier(), _embeddings()
    gallery, seconds = Gallery(file, verifier), 0.0
    for start in range(0, _PEOPLE, _ADDED_TOGETHER):
        templates = _templates(verifier, enrolled[start : start + _ADDED_TOGETHER])
        named = {str(number): template for number, template in enumerate(templates, start)}
        seconds += timed(partial(gallery.add_many, named))[0]
    return seconds


def _open_and_search(file: Path, probe: Array) -> float:
    verifier = _verifier()
    (template,) = _templates(verifier, probe[None])
    seconds, _ = timed(lambda: Gallery(file, verifier).search(template))
    return seconds


def _check(gallery: Gallery, templates: list[Template], index: Any, probes: Array) -> None:
    expected, _ = index.search(probes, _CHECKED)
    results = gallery.search_many(templates, candidates=SHORTLIST)
    found = np.array([sorted((each.score for each in result.candidates), reverse=True) for result in results])
    np.testing.assert_allclose(found[:, :_CHECKED], expected, atol=_TOLERANCE)


def _race(file: Path) -> list[Row]:
    import faiss

    verifier, (enrolled, probes) = _verifier(), _embeddings()
    index = faiss.IndexFlatIP(DIMENSIONS)
    index.add(enrolled)
    gallery, templates = Gallery(file, verifier), _templates(verifier, probes)
    _check(gallery, templates, index, probes)
    one = in_turns([lambda: index.search(probes[:1], _CHECKED), lambda: gallery.search(templates[0])], 21)
    many = in_turns([lambda: index.search(probes, _CHECKED), lambda: gallery.search_many(templates)], 1, warm=True)
    return [Row("Search for one probe", one[0], one[1]), Row(f"Search for {_PROBES:,} probes", many[0], many[1])]


def search(inputs: Inputs) -> Iterator[Row]:
    """Fill a gallery, open it, and search it. faiss gives scores alone, and faceuq its whole answer."""
    file = inputs.root / "million.gallery"
    file.unlink(missing_ok=True)
    seconds, _ = apart(_fill, file)
    yield Row(f"Store {_PEOPLE:,} templates", None, seconds, remark=f"{file.stat().st_size / 1e9:.2f} GB on disk")
    seconds, peak = apart(_open_and_search, file, np.ones(DIMENSIONS, np.float32) / DIMENSIONS**0.5)
    yield Row("Open the gallery and search once", None, seconds, peak)
    rows, _ = apart(_race, file)
    yield from rows
