"""What every data set shares: pairs, the validation split, and loaders."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import cv2
import numpy as np
import pyarrow as pa
from pytorch_lightning import LightningDataModule
from torch.utils.data import DataLoader

from faceuq.errors import FaceuqError, StrPath, check_count, check_rate
from faceuq.imaging.acquisition import Acquirer
from faceuq.imaging.crops import Crop
from faceuq.pairs.people import people_by_folder
from faceuq.pairs.protocols import IMPOSTORS, make_pairs, make_sets, require_people
from faceuq.records import Array, DataSet, Faces, Transform

from .loading import BalancedBatches, Batches, in_order
from .side_files import with_attributes, with_embeddings, with_locations, with_qualities

_VALIDATION_FACES_PER_PERSON = 20


class FaceDataModule(LightningDataModule):
    """`configs/data/base.yaml` explains the options."""

    published = False  # its labels are a benchmark's own, and are not questioned

    def __init__(
        self,
        *,
        name: str = "faces",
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
        self.name, self.seed, self.allow_missing = name, seed, allow_missing
        self.batch_size, self.num_workers, self.per_person = batch_size, num_workers, per_person
        self.val_fraction, self.val_faces = val_fraction, val_faces
        self.impostors, self.set_size = impostors, set_size
        self.augmentation, self.degradation = augmentation, degradation
        self._landmarks, self._attributes, self._embeddings, self._qualities = (
            landmarks,
            attributes,
            embeddings,
            qualities or {},
        )
        self.person_folder = [person_folder] if isinstance(person_folder, int | str) else person_folder
        self.acquirer = Acquirer([Crop(**crop or {})], aligned, detector)
        self._training_rows: Array | None = None
        self._training_degradation = degradation
        self._prediction: tuple[Batches, Array] | None = None

    def read(self) -> DataSet:
        """The data set as it is stored."""
        raise NotImplementedError

    @cached_property
    def stored(self) -> DataSet:
        """With the files that describe its faces, but before folders are taken for people."""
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
        """With its people and their attributes."""
        dataset = self.stored
        if dataset.by_folder:
            dataset = replace(dataset, faces=people_by_folder(dataset.faces, self.person_folder or [1]))
        elif self.person_folder:
            raise FaceuqError(f"data={self.name} says who is who in another way. Leave out data.person_folder.")
        if self._attributes:
            dataset = with_attributes(dataset, self._attributes)
        return dataset

    def benchmark(self) -> DataSet:
        """The data set, with pairs made for it if it lists none."""
        dataset = self.dataset
        if dataset.pairs is not None:
            if self.set_size:
                raise FaceuqError("data.set_size makes its own pairs, but this data set lists them. Use data=folders.")
            return dataset
        person, templates = require_people(dataset.faces), None
        if self.set_size:
            templates, person = make_sets(person, self.set_size, self.seed)
        return replace(dataset, pairs=make_pairs(person, self.impostors, self.seed), templates=templates)

    def use_crops(self, crops: Sequence[Crop]) -> None:
        """The first is the recogniser's."""
        self.acquirer = self.acquirer.but(crops=crops)

    @cached_property
    def split(self) -> tuple[Array, Array]:
        """Rows for training and for validation. No person is in both."""
        person = require_people(self.dataset.faces)
        sizes = np.bincount(person)
        eligible = np.random.default_rng(self.seed).permutation(np.flatnonzero(sizes > 1))
        if len(eligible) < 4:
            raise FaceuqError(
                f"Training needs at least 4 people with two or more images each, and there are {len(eligible)}."
            )
        affordable = np.searchsorted(
            np.minimum(sizes[eligible], _VALIDATION_FACES_PER_PERSON).cumsum(), self.val_faces, "right"
        )
        held_out = np.isin(person, eligible[: max(2, min(round(self.val_fraction * len(eligible)), affordable))])
        rows = np.flatnonzero(held_out)
        chosen = [rows[person[rows] == who][:_VALIDATION_FACES_PER_PERSON] for who in np.unique(person[rows])]
        return np.flatnonzero(~held_out), np.concatenate(chosen)

    def train_on(self, rows: Array, degraded: bool = True) -> None:
        """The faces of the next fit, and whether it sees them degraded."""
        self._training_rows = rows
        self._training_degradation = self.degradation if degraded else None

    def predict_on(self, faces: Faces, rows: Array, transform: Transform | None, seed: int) -> None:
        self._prediction = self._batches(faces, [transform], seed), rows

    def picture(self, faces: Faces, row: int) -> Array:
        """A face as the recogniser sees it."""
        return self._batches(faces, [self.degradation], self.seed).load([row])[0].images[self.acquirer.crops[0]]

    def train_dataloader(self) -> DataLoader:
        rows, trainer = self.split[0] if self._training_rows is None else self._training_rows, self.trainer
        assert trainer is not None
        draws = BalancedBatches(
            rows,
            require_people(self.dataset.faces)[rows],
            self.batch_size,
            self.per_person,
            self.seed,
            position=lambda: trainer.global_step * trainer.accumulate_grad_batches,
            rank=trainer.global_rank,
            world=trainer.world_size,
            multiple=trainer.accumulate_grad_batches,
        )
        return self._loader(
            self._batches(self.dataset.faces, [self.augmentation, self._training_degradation], self.seed), draws
        )

    def val_dataloader(self) -> DataLoader:
        rows = self.split[1]
        # Every process takes the same number of batches. The rows that this repeats are counted once.
        share = np.resize(rows, (-(-len(rows) // self._world), self._world))[:, self._rank]
        return self._loader(
            self._batches(self.dataset.faces, [self._training_degradation], self.seed), in_order(share, self.batch_size)
        )

    def predict_dataloader(self) -> DataLoader:
        faces = self.dataset.faces
        batches, rows = self._prediction or (self._batches(faces, [self.degradation], self.seed), np.arange(len(faces)))
        # A row's process does not depend on which other rows are wanted, and Lightning needs a batch on each.
        share = rows[rows % self._world == self._rank]
        return self._loader(batches, in_order(share if len(share) else np.zeros(1, np.int64), self.batch_size))

    @property
    def _world(self) -> int:
        return self.trainer.world_size if self.trainer else 1

    @property
    def _rank(self) -> int:
        return self.trainer.global_rank if self.trainer else 0

    def _batches(self, faces: Faces, transforms: Sequence[Transform | None], seed: int) -> Batches:
        if faces.source is None:
            raise FaceuqError(f"data={self.name} holds no images, and this needs them.")
        return Batches(faces, self.acquirer, [transform for transform in transforms if transform], seed)

    def _loader(self, batches: Batches, draws: Any) -> DataLoader:
        on_gpu = self.trainer is not None and self.trainer.strategy.root_device.type == "cuda"
        workers = self.num_workers
        if workers is None:
            cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
            cores //= self.trainer.num_devices if self.trainer else 1
            workers = min(16, max(0, cores - 1) if on_gpu else cores // 4, len(draws) // 2)
        cv2.setNumThreads(0)  # its thread pool does not survive a fork, and the images are small
        return DataLoader(batches, batch_size=None, sampler=draws, num_workers=workers, pin_memory=on_gpu)
