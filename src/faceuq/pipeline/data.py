"""What the pipeline expects of a datamodule. `faceuq.datamodules.FaceDataModule` provides it."""

from collections.abc import Iterable, Sequence
from typing import Protocol, Self

from ..errors import FaceuqError
from ..imaging.acquisition import Acquirer
from ..imaging.batches import FaceBatch
from ..networks.recognizer import Recognizer
from ..records import AnyTransform, Array, DataSet, Faces, Transform


class FaceData(Protocol):
    """A data set, and the way that its faces are read. No method changes it: each variation is a copy."""

    name: str
    seed: int
    allow_missing: bool
    published: bool  # its labels are a benchmark's own, and are not questioned
    names_detector: bool  # its user has said which detector to use
    person_folder: Sequence[int] | None
    acquirer: Acquirer
    degradation: Transform | None

    @property
    def stored(self) -> DataSet:
        """The data set before folders are taken for people."""

    @property
    def dataset(self) -> DataSet:
        """The data set with its people."""

    @property
    def split(self) -> tuple[Array, Array]:
        """Rows for training and for validation."""

    def benchmark(self) -> DataSet:
        """The data set with pairs."""

    def with_acquirer(self, acquirer: Acquirer) -> Self:
        """A copy that finds and cuts faces in this way."""

    def with_person_folder(self, levels: Sequence[int]) -> Self:
        """A copy whose people are the folders at these levels."""

    def with_wide_degradation(self) -> Self:
        """A copy whose degradation is the one that a verifier is fitted with by default."""

    def training_on(self, rows: Array, degraded: bool = True) -> Self:
        """A copy whose training loader draws from these rows."""

    def predicting(self, faces: Faces, rows: Array, transform: AnyTransform | None, seed: int) -> Self:
        """A copy whose prediction loader gives these rows of these faces."""

    def predict_dataloader(self) -> Iterable[FaceBatch]:
        """This process's share of the faces to be measured."""

    def picture(self, faces: Faces, row: int) -> Array:
        """A face as the recogniser sees it."""


def check_arguments(data: object, recognizer: object) -> None:
    """Name what a Python call takes, where it was given something else."""
    if not hasattr(data, "benchmark"):
        raise FaceuqError(
            f"data must be a datamodule, not a {type(data).__name__}. For a folder per person, pass"
            " faceuq.datamodules.Folders(path)."
        )
    if recognizer is not None and not isinstance(recognizer, Recognizer):
        raise FaceuqError(
            f"recognizer must come from faceuq.load_recognizer(name, weights), and not be a"
            f" {type(recognizer).__name__}. For a network of your own, pass it a family as well."
        )
