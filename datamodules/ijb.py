"""IJB-B and IJB-C: InsightFace's release, and both of NIST's layouts, which `ijb_nist.py` reads."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from faceuq.errors import FaceuqError, StrPath, check_choice
from faceuq.imaging.folders import ImageFolder
from faceuq.io.columns import Table
from faceuq.io.headers import Schema
from faceuq.io.tables import read_table
from faceuq.pairs.protocols import infer_people
from faceuq.records import Array, DataSet, Faces, Pairs, Templates

from .base import FaceDataModule
from .ijb_nist import find_search_lists, read_nist, searches_of
from .ijb_pairs import listing, read_template_pairs
from .layouts import data_folder, find_file, in_folders
from .locations import NUMBERED_POINTS

_INSIGHTFACE_LISTS = "meta"  # the name of their folder
_NIST_LISTS = ("protocols", "protocol")
_MEMBERS = listing("template list", "file", "template", "medium")
_LANDMARKS = listing("landmark list", "file", *NUMBERED_POINTS, "score")
_SUBJECTS = Schema("template list", named=[("template_id", "subject_id")])


class IJB(FaceDataModule):
    """The IJB-B or IJB-C benchmark. `protocol` is `sets` (1:1), `covariate` (single images) or `search` (1:N).

    NIST publishes its lists `flat`, and in the `folders` test1 and test2. `prefer` chooses if both are there.
    """

    published = True

    def __init__(
        self, root: StrPath, release: str = "ijbc", protocol: str = "sets", prefer: str = "folders", **options: Any
    ) -> None:
        super().__init__(**options)
        check_choice("data.release", release, ("ijbb", "ijbc"))
        check_choice("data.protocol", protocol, ("sets", "covariate", "search"))
        check_choice("data.prefer", prefer, ("folders", "flat"))
        self.root = root
        self.release = release
        self.protocol = protocol
        self.prefer = prefer

    def read(self) -> DataSet:
        """The faces, templates and official pairs, from whichever release lies below `root`."""
        lists = self._find_lists()
        if lists.name != _INSIGHTFACE_LISTS:
            return read_nist(lists, self.release, self.protocol, self.prefer)
        if self.protocol == "covariate":
            raise FaceuqError("InsightFace's release has no covariate protocol. Use NIST's, or data.protocol=sets.")
        return _read_insightface(lists, self.release, self.protocol)

    def _find_lists(self) -> Path:
        """The folder of the lists, in `root` or in a folder that one of the archives unpacks to."""
        letter = self.release.removeprefix("ijb").upper()
        folders = ("", f"IJB{letter}/", f"IJB-{letter}/", f"IJB/IJB-{letter}/")
        return find_file(data_folder(self.root), in_folders(folders, _INSIGHTFACE_LISTS, *_NIST_LISTS))


def _subjects(tables: list[Table], ids: Array) -> Array:
    """A person number for each template, from the lists of a search. One that is in none is a person of its own."""
    subject = -1 - np.arange(len(ids))
    for table in tables:
        subject[np.searchsorted(ids, table.integers("template_id"))] = table.integers("subject_id")
    _, person = np.unique(subject, return_inverse=True)
    return person


def _read_insightface(meta: Path, release: str, protocol: str) -> DataSet:
    """InsightFace's loose crops. Two lists have a row for each, and the protocol's own lists say who is who."""
    members = read_table(meta / f"{release}_face_tid_mid.txt", _MEMBERS)
    points = read_table(meta / f"{release}_name_5pts_score.txt", _LANDMARKS)
    names = members.paths("file")
    if len(points) != len(members):
        raise FaceuqError(
            f"{members.path} has {len(members):,} rows and {points.path} has {len(points):,}. One is incomplete."
        )
    points.check(pc.equal(points.paths("file"), names), "file", f"unlike the same row of {members.path.name}.")

    ids, template = np.unique(members.integers("template"), return_inverse=True)
    pairs = searches = None
    if protocol == "search":
        tables = [read_table(file, _SUBJECTS) for file in find_search_lists(meta, release)]
        searches = searches_of(tables, ids)
        person_of_template = _subjects(tables, ids)
    else:
        index, pair_list = read_template_pairs(meta / f"{release}_template_pair_label.txt", ids, labelled=True)
        pairs = Pairs(index, pair_list.labels("mated"))
        person_of_template = infer_people(len(ids), pairs)
    faces = Faces(
        names,
        ImageFolder.at(meta.parent / "loose_crop"),
        person=person_of_template[template],
        landmarks=points.matrix(NUMBERED_POINTS).reshape(-1, 5, 2),
    )
    templates = Templates(
        names=pa.array(ids.astype(str)),
        template=template,
        face=np.arange(len(names)),
        medium=members.integers("medium"),
        detector_score=points.numbers("score"),
    )
    return DataSet(faces, pairs, templates, official=True, searches=searches)
