"""IJB-B and IJB-C: both of NIST's layouts, and InsightFace's release."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch

from faceuq._compute.arrays import as_tensor
from faceuq.errors import FaceuqError, StrPath, check_choice, existing_folder
from faceuq.imaging.folders import ImageFolder
from faceuq.io.columns import Table
from faceuq.io.headers import Schema
from faceuq.io.tables import read_table
from faceuq.io.vocabulary import FILE, MATED, meaning, sided
from faceuq.pairs.protocols import infer_people
from faceuq.records import Array, DataSet, Faces, Pairs, Templates, encode

from .base import FaceDataModule
from .layouts import find_file, find_optional, image_folder

_PIECE = 2**18  # pairs that are looked up together, in the processor's cache
_BOX = ("face_x", "face_y", "face_width", "face_height")
_ATTRIBUTES = ("gender", "age", "skintone", "indoor_outdoor")
_SIDES = ("reference", "probe")
_POINTS = tuple(f"{axis}{point}" for point in range(1, 6) for axis in "xy")
_ALIASES = {
    **FILE,
    **MATED,
    **sided(_SIDES, ("", "template", "template_id", "tid", "t", "p", "id")),
    **meaning("template", ("template_id", "tid")),
    **meaning("medium", ("media", "media_id", "mid")),
}


def _listing(what: str, *columns: str) -> Schema:
    """One of the lists that are published without a header."""
    return Schema(what, [columns], [columns], _ALIASES)


def read_template_pairs(path: Path, ids: Array, labelled: bool) -> tuple[Array, Table]:
    """(n, 2) positions in the sorted template `ids`, and the table."""
    columns = (*_SIDES, "mated") if labelled else _SIDES
    table = read_table(path, _listing("list of template pairs", *columns), integers=True)
    if ids[0] < 0 or ids[-1] >= 2**27:
        raise FaceuqError(f"Template ids must be from 0 to {2**27:,}, but they run from {ids[0]} to {ids[-1]}.")
    place = np.full(ids[-1] + 3, -1, np.int32)
    place[ids + 1] = np.arange(len(ids))
    index = np.empty((2, len(table)), np.int32)
    for side, column in enumerate(_SIDES):
        listed, found = (as_tensor(values).split(_PIECE) for values in (table.integers(column), index[side]))
        for piece, out in zip(listed, found, strict=True):
            torch.index_select(as_tensor(place), 0, (piece + 1).clamp_(0, len(place) - 1), out=out)
        table.check(index[side] >= 0, column, "which is not in the template lists.")
    return index.T, table


def _face_keys(table: Table) -> pa.Array:
    """One image can show several people."""
    person = pa.array(np.nan_to_num(table.numbers("subject_id", optional=True), nan=-1).astype(np.int64)).cast(
        pa.large_string()
    )
    return pc.binary_join_element_wise(table.paths("filename"), person, pa.scalar("|", pa.large_string()))


class IJB(FaceDataModule):
    """`protocol` is `sets` (1:1 verification) or `covariate` (single images).

    NIST publishes its lists `flat`, and in the `folders` test1 and test2. `prefer` chooses if both are there.
    """

    published = True

    def __init__(
        self, root: StrPath, release: str = "ijbc", protocol: str = "sets", prefer: str = "folders", **options: Any
    ) -> None:
        super().__init__(**options)
        check_choice("data.release", release, ("ijbb", "ijbc"))
        check_choice("data.protocol", protocol, ("sets", "covariate"))
        check_choice("data.prefer", prefer, ("folders", "flat"))
        self.root, self.release, self.protocol, self.prefer = root, release, protocol, prefer

    def read(self) -> DataSet:
        given = existing_folder(self.root, "data folder")
        inner = (
            "",
            f"{self.release.upper()}/",
            f"IJB-{self.release[-1].upper()}/",
            f"IJB/IJB-{self.release[-1].upper()}/",
        )
        lists = find_file(given, (f"{folder}{name}" for folder in inner for name in ("meta", "protocols", "protocol")))
        return self._read_insightface(lists) if lists.name == "meta" else self._read_nist(lists)

    def _read_insightface(self, meta: Path) -> DataSet:
        if self.protocol == "covariate":
            raise FaceuqError("InsightFace's release has no covariate protocol. Use NIST's, or data.protocol=sets.")
        members = read_table(
            meta / f"{self.release}_face_tid_mid.txt", _listing("template list", "file", "template", "medium")
        )
        points = read_table(
            meta / f"{self.release}_name_5pts_score.txt", _listing("landmark list", "file", *_POINTS, "score")
        )
        names = members.paths("file")
        if len(points) != len(members):
            raise FaceuqError(
                f"{members.path} has {len(members):,} rows and {points.path} has {len(points):,}. One is incomplete."
            )
        points.check(pc.equal(points.paths("file"), names), "file", f"unlike the same row of {members.path.name}.")
        ids, template = np.unique(members.integers("template"), return_inverse=True)
        index, table = read_template_pairs(meta / f"{self.release}_template_pair_label.txt", ids, labelled=True)
        pairs = Pairs(index, table.labels("mated"))
        faces = Faces(
            names,
            ImageFolder.at(meta.parent / "loose_crop"),
            person=infer_people(len(ids), pairs)[template],
            landmarks=points.matrix(_POINTS).reshape(-1, 5, 2),
        )
        templates = Templates(
            pa.array(ids.astype(str)),
            template,
            np.arange(len(names)),
            members.integers("medium"),
            points.numbers("score"),
        )
        return DataSet(faces, pairs, templates, official=True)

    def _flat_files(self) -> list[list[str]]:
        """For each template list, and then for the pairs, the names that it may have."""
        one, two = ("G1", "G2") if self.release == "ijbc" else ("S1", "S2")
        if self.protocol == "sets":
            names = [f"1N_gallery_{one}", f"1N_gallery_{two}", "1N_probe_mixed", f"11_{one}_{two}_matches"]
        else:
            names = ["11_covariate_probe_reference", "11_covariate_matches"]
        return [
            [f"{place}{self.release}_{name}{ending}.csv" for place in ("", "archive/") for ending in ("", "_metadata")]
            for name in names
        ]

    def _read_nist(self, protocols: Path) -> DataSet:
        folder, flat = protocols / ("test1" if self.protocol == "sets" else "test2"), self._flat_files()
        has_flat = all(find_optional(protocols, names) for names in flat)
        if folder.is_dir() and not (has_flat and self.prefer == "flat"):
            edition = folder.name
            files = [folder / name for name in ("enroll_templates.csv", "verif_templates.csv", "match.csv")]
        else:
            edition = "flat"
            files = [find_file(protocols, names) for names in flat]
        return replace(self._read_lists(protocols, files[:-1], files[-1]), edition=edition)

    def _read_lists(self, protocols: Path, lists: Sequence[Path], matches: Path) -> DataSet:
        schema = Schema("template list", [("template_id", "subject_id", "filename", *_BOX)])
        tables = [read_table(file, schema) for file in lists]
        face, keys = encode(pa.concat_arrays([_face_keys(table) for table in tables]))
        first = np.unique(face, return_index=True)[1]
        ids, template = np.unique(
            np.concatenate([table.integers("template_id") for table in tables]), return_inverse=True
        )
        names = pa.concat_arrays([table.paths("filename") for table in tables]).take(first)
        details = self._details(protocols, tables, keys, first)
        faces = Faces(
            names,
            ImageFolder.at(image_folder(protocols.parent, ["images"], names[:20].to_pylist())),
            boxes=np.concatenate([table.matrix(_BOX, optional=True) for table in tables])[first],
            attributes={name: details[name] for name in _ATTRIBUTES if name in details},
            upright=False,
        ).with_people(np.concatenate([table.integers("subject_id") for table in tables])[first])
        assert faces.person is not None

        # A template that stands in two lists holds each of its faces once.
        template, face = np.unique(np.stack([template, face]), axis=1)
        leader = face[np.unique(template, return_index=True)[1]].astype(np.int32)
        if (mixed := faces.person[face] != faces.person[leader][template]).any():
            raise FaceuqError(f"Template {ids[template[mixed.argmax()]]} in {protocols} holds more than one subject.")
        index, _ = read_template_pairs(matches, ids, labelled=False)
        pairs = Pairs(index, np.equal(*faces.person[leader][index.T]))
        if self.protocol == "covariate" and len(template) == len(ids):
            return DataSet(faces, replace(pairs, index=leader[index]), official=True)
        medium, notes = None, ("No SIGHTING_ID was found, so the frames of a video are not pooled first.",)
        if "sighting_id" in details:
            sighting, known = (encode(details["sighting_id"])[0], np.asarray(pc.not_equal(details["sighting_id"], "")))
            medium = np.where(known, sighting, -1 - np.arange(len(faces)))[face]
        templates = Templates(pa.array(ids.astype(str)), template, face, medium)
        return DataSet(faces, pairs, templates, official=True, notes=notes if medium is None else ())

    def _details(self, protocols: Path, tables: Sequence[Table], keys: pa.Array, first: Array) -> dict[str, pa.Array]:
        """Each face's medium and attributes, from the template lists or else from the metadata."""
        rows: Any = first
        if not all("sighting_id" in table for table in tables):
            metadata = find_optional(protocols, (f"{place}{self.release}_metadata.csv" for place in ("", "archive/")))
            if metadata is None:
                return {}
            tables = [read_table(metadata, Schema("metadata", [("subject_id", "filename", "sighting_id")]))]
            rows = pc.index_in(keys, _face_keys(tables[0]))
        shared = [name for name in ("sighting_id", *_ATTRIBUTES) if all(name in table for table in tables)]
        return {
            name: pa.concat_arrays([table.text(name, optional=True) for table in tables]).take(rows).fill_null("")
            for name in shared
        }
