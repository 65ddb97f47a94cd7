"""Enrolled people in one file, and searches among them."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace

import torch
from torch import Tensor

from .._compute.shortlist import Coded
from ..errors import FaceuqError, StrPath, check_count, check_rate, user_path
from ..pairs.judgement import Action
from . import gallery_file
from .candidates import SHORTLIST, WHOLE, Candidates, among_everyone, on_shortlists
from .examining import Source
from .fused_rows import check_templates, from_contents
from .gallery_file import Reader, is_new, name_key
from .model import FaceModel
from .search import MAX_FPIR, SearchPolicy
from .search_result import Candidate, Duplicate, SearchResult, why_reviewed
from .sets import Refusal
from .template import Template, unpack
from .verifier import Verifier

_PROBES = 512  # that are compared together


class Gallery:
    """A template for each enrolled person, in a file that the first `add` makes.

    Every call sees the file as it is then, so threads and processes can share one.
    """

    def __init__(self, path: StrPath, verifier: Verifier) -> None:
        """A file that was filled by another fit's templates is refused."""
        if not isinstance(verifier, Verifier) or not isinstance(verifier.model, FaceModel):
            raise FaceuqError("A gallery needs a faceuq.Verifier that was fitted on images.")
        self.path = user_path(path)
        self.verifier = verifier
        self._model = verifier.model
        self._coded: tuple[str, Coded] | None = None  # with the revision of the file that it was read from
        len(self)  # which checks the file

    def _check(self, reader: Reader) -> None:
        if reader.verifier != self._model.template_key:
            raise FaceuqError(
                f"The gallery {self.path} was made by a verifier for another recogniser, or by another fit. Use that"
                " verifier, or enrol the images in a new gallery."
            )

    @contextmanager
    def _reading(self) -> Iterator[Reader]:
        with gallery_file.reading(self.path) as reader:
            self._check(reader)
            yield reader

    def __len__(self) -> int:
        if is_new(self.path):
            return 0
        with self._reading() as reader:
            return len(reader)

    def __contains__(self, name: str) -> bool:
        if is_new(self.path):
            return False
        with self._reading() as reader:
            return reader.slot(name) is not None

    @property
    def people(self) -> list[str]:
        """Their names, sorted."""
        if is_new(self.path):
            return []
        with self._reading() as reader:
            return sorted(reader.names())

    def template(self, name: str) -> Template:
        """The one that is stored for this person."""
        with self._reading() as reader:
            slot = reader.slot(name)
            if slot is None:
                raise FaceuqError(f"{name!r} is not in the gallery {self.path}.")
            _, (stored,) = reader.at([slot])
        return Template.from_bytes(stored)

    def add(self, name: str, images: Source | Sequence[Source], replace: bool = False) -> None:
        """Enrol a person, from an image, a list of images or a template."""
        self.add_many({name: self.verifier.enrol(images)}, replace)

    def add_many(self, templates: Mapping[str, Template], replace: bool = False) -> None:
        """Enrol all of these people, or none. Unless `replace`, a name that is there in any letter case is refused."""
        check_templates(self._model, templates.values())
        if len({name_key(name) for name in templates}) < len(templates):
            raise FaceuqError("Two of the names differ only in letter case or spacing. Spell them more differently.")
        with gallery_file.writing(self.path, self._model.template_key) as writer:
            self._check(writer)
            for name, template in templates.items():
                if not replace and writer.slot(name) is not None:
                    raise FaceuqError(f"{name!r} is already enrolled. To replace them, pass replace=True.")
                writer.put(name, template.to_bytes())

    def erase(self, *names: str) -> None:
        """Remove these people, and write the file anew, so that nothing of them is left in it."""
        gallery_file.erase(self.path, names)
        self._coded = None

    def search(
        self, images: Source | Sequence[Source], prior: float = 0.5, max_fpir: float = MAX_FPIR, candidates: int = 5
    ) -> SearchResult:
        """Who is this? `prior` is how likely the person was to be enrolled, before the search.

        `max_fpir` limits the share of searches for strangers that accept someone.
        """
        (result,) = self.search_many([images], prior, max_fpir, candidates)
        return result

    def search_many(
        self,
        probes: Iterable[Source | Sequence[Source]],
        prior: float = 0.5,
        max_fpir: float = MAX_FPIR,
        candidates: int = 5,
    ) -> list[SearchResult]:
        """A search for each image, list of images or template."""
        check_rate("The prior", prior)
        check_count("The number of candidates", candidates)
        enrolments = list(self.verifier.enrol_many(probes))
        stored = [each.to_bytes() for each in enrolments if isinstance(each, Template)]
        with self._reading() as reader:
            policy = self._policy(reader, max_fpir)
            answers = []
            for found in self._find(reader, stored, candidates):
                answers += _answers(reader, found, policy, prior, candidates)

        results, answer_in_turn = [], iter(answers)
        for each in enrolments:
            if isinstance(each, Refusal):
                results.append(
                    SearchResult(Action.REVIEW.label, None, (), None, prior, policy.size, max_fpir, each.reason)
                )
            else:
                results.append(replace(next(answer_in_turn), notes=each.notes))
        return results

    def duplicates(self, max_fpir: float = MAX_FPIR) -> list[Duplicate]:
        """The couples for whom a search with one would accept the other, strongest first.

        Where no search could accept, they are those whose ratio is at the verifier's bound.
        """
        ratios = {}
        with self._reading() as reader:
            least = self._policy(reader, max_fpir).accept
            if least is None:
                _, least = self._model.calibrator.bounds.tolist()
            for start in range(0, len(reader), _PROBES):
                _, stored = reader.at(range(start, start + _PROBES))
                (found,) = self._find(reader, stored, 1)
                for probe, place in (found.llr >= least).nonzero().tolist():
                    one, other = sorted((start + probe, int(found.slots[probe, place])))
                    if one != other:
                        ratios[one, other] = math.exp(found.llr[probe, place])
            duplicates = []
            for couple, ratio in ratios.items():
                (person, other_person), _ = reader.at(couple)
                duplicates.append(Duplicate(person, other_person, ratio))
        return sorted(duplicates, key=lambda duplicate: -duplicate.likelihood_ratio)

    def _policy(self, reader: Reader, max_fpir: float) -> SearchPolicy:
        if not len(reader):
            raise FaceuqError(f"Nobody is enrolled in the gallery {self.path}.")
        return SearchPolicy.of(self._model, len(reader), max_fpir)

    def _find(self, reader: Reader, stored: list[bytes], count: int) -> Iterator[Candidates]:
        """At least `count` candidates for each template, a batch of templates at a time."""
        count = max(count, SHORTLIST)
        for start in range(0, len(stored), _PROBES):
            probes = from_contents(self._model, unpack(stored[start : start + _PROBES]))
            if len(reader) <= max(WHOLE, count):
                yield among_everyone(self._model, reader, probes)
            else:
                yield on_shortlists(self._model, reader, self._codes(reader), probes, count)

    def _codes(self, reader: Reader) -> Coded:
        """They are read again only after the file has changed."""
        revision, coded = self._coded or (None, None)
        if coded is None or revision != reader.revision:
            coded = reader.coded()
            self._coded = (reader.revision, coded)
        return coded


def _answers(reader: Reader, found: Candidates, policy: SearchPolicy, prior: float, count: int) -> list[SearchResult]:
    weighed = policy.weigh(found.llr, prior, found.unlisted)
    best = found.llr.topk(min(count, found.llr.shape[1])).indices

    def of_the_best(values: Tensor) -> list[float]:
        return values.gather(1, best).flatten().tolist()

    names, _ = reader.at(found.slots.gather(1, best).flatten().tolist())
    columns = map(of_the_best, (torch.sigmoid(weighed.log_odds), found.llr.exp(), found.scores))
    everyones = list(map(Candidate, names, *columns))
    results = []
    for row, start in enumerate(range(0, len(everyones), best.shape[1])):
        own = tuple(everyones[start : start + best.shape[1]])
        action = Action(int(weighed.action[row]))
        result = SearchResult(
            decision=action.label,
            person=own[0].person if action == Action.ACCEPT else None,
            candidates=own,
            p_nobody=float(weighed.nobody[row]),
            prior=prior,
            gallery=policy.size,
            max_fpir=policy.max_fpir,
            reason=why_reviewed(policy, bool(weighed.is_contested[row])) if action == Action.REVIEW else None,
        )
        results.append(result)
    return results
