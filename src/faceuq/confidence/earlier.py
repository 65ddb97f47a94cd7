"""The labelled pairs of an earlier evaluation, for the confidence methods that must be fitted."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import torch
from torch import Tensor

from ..errors import FaceuqError, StrPath, existing_file, existing_folder
from ..io.formats import load_document
from .base import Decisions

_SAME_SCORE = 1e-4  # two runs on the same pairs differ by less


class EarlierPairs:
    """The scores and labels in an evaluation's folder."""

    def __init__(self, folder: StrPath) -> None:
        self.folder = existing_folder(folder, "evaluation folder")
        self._recognizer = load_document(self.folder / "metrics.json", "results")["run"].get("fingerprint")
        pairs = self._read("pairs.parquet", "mated", "score", "distance")
        self.mated = torch.tensor(pairs["mated"].to_numpy())
        if "distance" in pairs.column_names:
            self.scores = -torch.tensor(pairs["distance"].to_numpy())
        else:
            self.scores = torch.tensor(pairs["score"].to_numpy())

    def _read(self, name: str, *columns: str) -> pa.Table:
        """Those of these columns that the table has."""
        path = existing_file(self.folder / name, "evaluation's table")
        try:
            with path.open("rb") as file:
                table = pq.ParquetFile(file)
                return table.read([column for column in columns if column in table.schema_arrow.names])
        except pa.ArrowInvalid as error:
            raise FaceuqError(f"{path} is damaged ({error}). Run that evaluation again.") from error

    def lower_quality(self, estimator: str) -> Tensor:
        """For each pair, the lower of the values that an estimator gave its faces."""
        faces = self._read("faces.parquet", "file", estimator)
        if estimator not in faces.column_names:
            raise FaceuqError(f"The evaluation in {self.folder} has no quality named {estimator}.")
        files = faces["file"].cast(pa.string()).combine_chunks()
        sides = self._read("pairs.parquet", "reference", "probe").columns
        rows = [pc.index_in(side.cast(pa.string()), files) for side in sides]
        if not rows or any(each.null_count for each in rows):
            raise FaceuqError(f"The pairs in {self.folder} are not of named, single faces, so they have no qualities.")
        reference, probe = (faces[estimator].take(each).to_numpy() for each in rows)
        return torch.tensor(np.minimum(reference, probe))

    def check_suits(self, decisions: Decisions) -> None:
        """Refuse another recogniser's pairs, and the very pairs that were fitted on."""
        if self._recognizer and decisions.recognizer and self._recognizer != decisions.recognizer:
            raise FaceuqError(f"The evaluation in {self.folder} is of another recogniser. Set fitted_on to this one's.")
        scores = decisions.scores.cpu().to(self.scores)
        if scores.shape == self.scores.shape and torch.allclose(scores, self.scores, atol=_SAME_SCORE):
            raise FaceuqError(f"The evaluation in {self.folder} is of these very pairs. Fit on other people.")
