"""What every data set shares: pairs, the validation split, and loaders."""

import copy
import math
import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import cv2
import numpy as np
import pyarrow as pa
import torch
from pytorch_lightning import LightningDataModule
from torch.utils.data import DataLoader

from faceuq.errors import FaceuqError, StrPath, check_choice, check_count, check_rate
from faceuq.imaging.acquisition import Acquirer
from faceuq.imaging.crops import Crop
from faceuq.pairs.people import people_by_folder
from faceuq.pairs.protocols import IMPOSTORS, make_pairs, make_sets, people_of_sets, require_people
from faceuq.pairs.searches import make_searches, sample_of_comparisons
from faceuq.records import AnyTransform, Array, DataSet, Faces, Transform, present

from .loading import BalancedBatches, Batches, in_order
from .presets import named_degradation
from .side_files import with_attributes, with_embeddings, with_locations, with_qualities

_VALIDATION_FACES_PER_PERSON = 20
_LEAST_PEOPLE = 4  # with two images each, to train at all ...
_LEAST_VALIDATION_PEOPLE = 2  # ... of whom this many are held out
_MOST_WORKERS = 16
_CORES_PER_WORKER = 4  # on a CPU, where the network needs the others
_BATCHES_PER_WORKER = 2  # with fewer, starting it takes longer than it saves
# Python's default would import torch again in each worker, copy the tables to it, and run the user's script once more.
_START_METHOD = "fork" if sys.platform == "linux" else None


def _start_worker(_number: int) -> None:
    cv2.setNumThreads(0)  # its thread pool does not survive a fork, and the images are small


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class FaceDataModule(LightningDataModule):
    """A data set, and the way that its faces are read. `configs/data/base.yaml` explains the options.

    No method changes it. Those whose names start with `with_`, and `training_on` and `predicting`, return a copy.
    """

    kind: str | None = None  # its name after `data=`, where that is not the class's in lower case
    published = False  # its labels are a benchmark's own, and are not questioned
    makes_searches = False  # from its people, in place of pairs

    def __init__(
        self,
        *,
        name: str | None = None,
        batch_size: int = 64,
        num_workers: int | None = None,
        per_person: int = 6,
        val_fraction: float = 0.1,
        val_faces: int = 2000,
        impostors: int | str = IMPOSTORS,
        set_size: int | None = None,
        allow_missing: bool = False,
        person_folder: int | Sequence[int] | None = None,
        crop: Mapping[str, Any] | None = None,
        aligned: bool | None = None,
        detector: StrPath | bool | None = None,
        landmarks: StrPath | None = None,
        attributes: StrPath | None = None,
        embeddings: StrPath | None = None,
        qualities: Mapping[str, StrPath] | None = None,
        augmentation: Transform | None = None,
        degradation: Transform | None = None,
        seed: int = 0,
    ) -> None:
        super().__init__()
        check_count("data.batch_size", batch_size)
        check_count("data.per_person", per_person)
        check_count("data.num_workers", num_workers or 0, least=0)
        check_rate("data.val_fraction", val_fraction)
        self.name = name or self.kind or type(self).__name__.lower()
        self.seed = seed
        self.batch_size = batch_size
        self.num_workers = num_workers
        self.per_person = per_person
        self.val_fraction = val_fraction
        self.val_faces = val_faces
        self.impostors = impostors
        self.set_size = set_size
        self.allow_missing = allow_missing
        self.person_folder = [person_folder] if isinstance(person_folder, int | str) else person_folder
        self.acquirer = Acquirer([Crop(**crop or {})], aligned, detector)
        self.names_detector = bool(detector)
        self.augmentation = augmentation
        self.degradation = degradation
        self._landmarks = landmarks
        self._attributes = attributes
        self._embeddings = embeddings
        self._qualities = qualities or {}
        self._training_rows: Array | None = None
        self._prediction: tuple[Batches, Array] | None = None

    def read(self) -> DataSet:
        """The data set as it is stored. This is the one method that a subclass must have."""
        raise NotImplementedError

    @cached_property
    def stored(self) -> DataSet:
        """The data set with the files that describe its faces, but before folders are taken for people."""
        dataset = self.read()
        if self._landmarks:
            dataset = with_locations(dataset, self._landmarks)
        if self._embeddings:
            dataset = with_embeddings(dataset, self._embeddings)
        for name, path in self._qualities.items():
            dataset = with_qualities(dataset, name, path)
        pa.default_memory_pool().release_unused()  # of the tables that were read, and are no longer needed
        return dataset

    @cached_property
    def dataset(self) -> DataSet:
        """The data set with its people and their attributes."""
        dataset = self.stored
        if dataset.by_folder:
            dataset = replace(dataset, faces=people_by_folder(dataset.faces, self.person_folder or [1]))
        elif self.person_folder:
            raise FaceuqError(f"data={self.name} says who is who in another way. Leave out data.person_folder.")
        if self._attributes:
            dataset = with_attributes(dataset, self._attributes)
        return dataset

    def benchmark(self) -> DataSet:
        """The data set, with pairs made for it if it lists none, and with searches if they are asked for."""
        dataset = self.dataset
        if self.set_size and (dataset.pairs is not None or dataset.searches):
            raise FaceuqError("data.set_size makes its own pairs, but this data set lists them. Use data=folders.")
        if dataset.pairs is not None and not self.makes_searches:
            return dataset
        faces = dataset.faces
        person = require_people(faces)
        if self.set_size:
            dataset = replace(dataset, templates=make_sets(person, self.set_size, self.seed))
        if dataset.templates:
            person = people_of_sets(dataset.templates, person)
        if self.makes_searches:
            names = None if dataset.templates else faces.names
            dataset = replace(dataset, searches=make_searches(person, faces.people, names))
        if dataset.searches:
            return replace(dataset, pairs=sample_of_comparisons(dataset.searches, person, self.impostors, self.seed))
        return replace(dataset, pairs=make_pairs(person, self.impostors, self.seed))

    def _choose_protocol(self, protocol: str) -> None:
        """For a data set that says who is who, and has no protocols of its own."""
        check_choice("data.protocol", protocol, ("pairs", "search"))
        self.makes_searches = protocol == "search"

    @cached_property
    def split(self) -> tuple[Array, Array]:
        """Rows for training and for validation. No person is in both."""
        person = require_people(self.dataset.faces)
        sizes = np.bincount(person)
        eligible = np.random.default_rng(self.seed).permutation(np.flatnonzero(sizes > 1))
        if len(eligible) < _LEAST_PEOPLE:
            raise FaceuqError(
                f"Training needs at least {_LEAST_PEOPLE} people with two or more images each, and there are"
                f" {len(eligible)}."
            )
        faces_so_far = np.minimum(sizes[eligible], _VALIDATION_FACES_PER_PERSON).cumsum()
        affordable = np.searchsorted(faces_so_far, self.val_faces, "right")
        wanted = round(self.val_fraction * len(eligible))
        held_out = np.isin(person, eligible[: max(_LEAST_VALIDATION_PEOPLE, min(wanted, affordable))])
        rows = np.flatnonzero(held_out)
        chosen = [rows[person[rows] == who][:_VALIDATION_FACES_PER_PERSON] for who in np.unique(person[rows])]
        return np.flatnonzero(~held_out), np.concatenate(chosen)

    def _but(self, **changes: Any) -> Self:
        """A copy that shares all that has been read, and belongs to no Trainer yet."""
        _ = self.stored
        other = copy.copy(self)
        vars(other).update(changes, trainer=None)
        return other

    def with_acquirer(self, acquirer: Acquirer) -> Self:
        """A copy that finds and cuts faces in this way."""
        return self._but(acquirer=acquirer)

    def with_person_folder(self, levels: Sequence[int]) -> Self:
        """A copy whose people are the folders at these levels."""
        other = self._but(person_folder=levels)
        for depends_on_people in ("dataset", "split"):
            vars(other).pop(depends_on_people, None)
        return other

    def with_wide_degradation(self) -> Self:
        """A copy whose degradation is the one that a verifier is fitted with by default."""
        return self._but(degradation=named_degradation("wide"))

    def training_on(self, rows: Array, degraded: bool = True) -> Self:
        """A copy whose training loader draws from these rows. Unless `degraded`, no loader of it degrades a face."""
        return self._but(_training_rows=rows, degradation=self.degradation if degraded else None)

    def predicting(self, faces: Faces, rows: Array, transform: AnyTransform | None, seed: int) -> Self:
        """A copy whose prediction loader gives these rows of these faces, changed by this transform alone."""
        return self._but(_prediction=(self._batches(faces, [transform], seed), rows))

    def picture(self, faces: Faces, row: int) -> Array:
        """A face as the recogniser sees it."""
        (face,) = self._batches(faces, [self.degradation], self.seed).load([row])
        return face.images[self.acquirer.crops[0]]

    def train_dataloader(self) -> DataLoader:
        """Batches of people drawn with equal chance, augmented and degraded."""
        trainer, faces = present(self.trainer), self.dataset.faces
        rows = self.split[0] if self._training_rows is None else self._training_rows
        draws = BalancedBatches(
            rows,
            require_people(faces)[rows],
            self.batch_size,
            self.per_person,
            self.seed,
            position=lambda: trainer.global_step * trainer.accumulate_grad_batches,
            rank=trainer.global_rank,
            world=trainer.world_size,
            multiple=trainer.accumulate_grad_batches,
        )
        return self._loader(self._batches(faces, [self.augmentation, self.degradation], self.seed), draws)

    def val_dataloader(self) -> DataLoader:
        """This process's share of the validation people's faces."""
        _, rows = self.split
        # Every process takes the same number of batches. The rows that this repeats are counted once.
        per_process = math.ceil(len(rows) / self._world)
        share = np.resize(rows, (per_process, self._world))[:, self._rank]
        batches = self._batches(self.dataset.faces, [self.degradation], self.seed)
        return self._loader(batches, in_order(share, self.batch_size))

    def predict_dataloader(self) -> DataLoader:
        """This process's share of the faces to be measured, which by default are all."""
        if self._prediction:
            batches, rows = self._prediction
        else:
            faces = self.dataset.faces
            batches, rows = self._batches(faces, [self.degradation], self.seed), np.arange(len(faces))
        share = rows[rows % self._world == self._rank]  # a row's process does not depend on which others are wanted
        if not len(share):
            share = np.zeros(1, np.int64)  # Lightning needs a batch in each process
        return self._loader(batches, in_order(share, self.batch_size))

    @property
    def _world(self) -> int:
        return self.trainer.world_size if self.trainer else 1

    @property
    def _rank(self) -> int:
        return self.trainer.global_rank if self.trainer else 0

    def _batches(self, faces: Faces, transforms: Sequence[AnyTransform | None], seed: int) -> Batches:
        if faces.source is None:
            raise FaceuqError(f"data={self.name} holds no images, and this needs them.")
        return Batches(faces, self.acquirer, [transform for transform in transforms if transform], seed)

    def _workers(self, batches: int, on_gpu: bool) -> int:
        if self.num_workers is not None:
            return self.num_workers
        cores = _cores() // (self.trainer.num_devices if self.trainer else 1)
        spare = max(0, cores - 1) if on_gpu else cores // _CORES_PER_WORKER
        return min(_MOST_WORKERS, spare, batches // _BATCHES_PER_WORKER)

    def _loader(self, batches: Batches, draws: Any) -> DataLoader:
        on_gpu = self.trainer.strategy.root_device.type == "cuda" if self.trainer else torch.cuda.is_available()
        workers = self._workers(len(draws), on_gpu)
        return DataLoader(
            batches,
            batch_size=None,
            sampler=draws,
            num_workers=workers,
            multiprocessing_context=_START_METHOD if workers else None,
            worker_init_fn=_start_worker,
            pin_memory=on_gpu,
            generator=torch.Generator(),  # or it would draw its workers' seeds from the program's own
        )
