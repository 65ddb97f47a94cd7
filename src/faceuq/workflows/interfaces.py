"""What the workflows expect of the datamodules, modules and callbacks that Hydra builds for them."""

from collections.abc import Sequence
from typing import Protocol, runtime_checkable

from pytorch_lightning import Trainer

from ..imaging.acquisition import Acquirer
from ..imaging.crops import Crop
from ..records import Array, DataSet, Faces, Transform
from ..report.page import Results


class FaceData(Protocol):
    name: str
    seed: int
    allow_missing: bool
    published: bool
    person_folder: Sequence[int] | None
    acquirer: Acquirer
    degradation: Transform | None

    @property
    def stored(self) -> DataSet: ...

    @property
    def dataset(self) -> DataSet: ...

    @property
    def split(self) -> tuple[Array, Array]: ...

    def benchmark(self) -> DataSet: ...

    def use_crops(self, crops: Sequence[Crop]) -> None: ...

    def train_on(self, rows: Array, degraded: bool = True) -> None: ...

    def predict_on(self, faces: Faces, rows: Array, transform: Transform | None, seed: int) -> None: ...

    def picture(self, faces: Faces, row: int) -> Array: ...


@runtime_checkable
class ResultsListener(Protocol):
    def on_results(self, trainer: Trainer, results: Results) -> None: ...
