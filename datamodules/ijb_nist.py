"""IJB-B and IJB-C as NIST publishes them: lists of boxes in whole photographs, flat or in a folder for each test."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from faceuq.errors import FaceuqError
from faceuq.imaging.folders import ImageFolder
from faceuq.io.columns import Table
from faceuq.io.headers import Schema
from faceuq.io.tables import read_table
from faceuq.pairs.protocols import people_of_sets
from faceuq.records import Array, DataSet, Faces, Pairs, Searches, Templates, encode, present

from .ijb_pairs import read_template_pairs
from .layouts import find_file, find_optional, image_folder, in_folders
from .pairs import same_person

_BOX = ("face_x", "face_y", "face_width", "face_height")
_ATTRIBUTES = ("gender", "age", "skintone", "indoor_outdoor")
_MEDIUM = "sighting_id"  # the frames of one video share it
_TEMPLATE_LIST = Schema("template list", named=[("template_id", "subject_id", "filename", *_BOX)])
_METADATA = Schema("metadata", named=[("subject_id", "filename", _MEDIUM)])
_NO_SUBJECT = -1

_GALLERIES = {"ijbb": ("S1", "S2"), "ijbc": ("G1", "G2")}
_TEST_FOLDERS = {"sets": "test1", "covariate": "test2"}
_LISTS_IN_A_TEST_FOLDER = ("enroll_templates.csv", "verif_templates.csv", "match.csv")
_FLAT_FOLDERS = ("", "archive/")


def read_nist(protocols: Path, release: str, protocol: str, prefer: str) -> DataSet:
    """One protocol from NIST's folder of lists. `prefer` says which edition to read if both are there."""
    if protocol == "search":
        return _read_searches(protocols, release)
    test_folder = protocols / _TEST_FOLDERS[protocol]
    flat_files = _flat_files(release, protocol)
    takes_flat = prefer == "flat" and all(find_optional(protocols, names) for names in flat_files)
    if test_folder.is_dir() and not takes_flat:
        edition = test_folder.name
        files = [test_folder / name for name in _LISTS_IN_A_TEST_FOLDER]
    else:
        edition = "flat"
        files = [find_file(protocols, names) for names in flat_files]
    *template_lists, pair_list = files
    dataset = _read_lists(protocols, template_lists, pair_list, release, protocol)
    return replace(dataset, edition=edition)


def _search_lists(release: str) -> list[str]:
    """Two galleries, and the probes."""
    one, two = _GALLERIES[release]
    return [f"1N_gallery_{one}", f"1N_gallery_{two}", "1N_probe_mixed"]


def _spellings(release: str, name: str) -> list[str]:
    return in_folders(_FLAT_FOLDERS, f"{release}_{name}.csv", f"{release}_{name}_metadata.csv")


def find_search_lists(folder: Path, release: str) -> list[Path]:
    """The files of the two galleries and of the probes."""
    return [find_file(folder, _spellings(release, name)) for name in _search_lists(release)]


def searches_of(tables: Sequence[Table], ids: Array) -> Searches:
    """From those three lists, as positions in the sorted template `ids`."""
    places = []
    for table in tables:
        listed = table.integers("template_id")
        table.check(np.isin(listed, ids), "template_id", "which is a template with no images.")
        places.append(np.searchsorted(ids, np.unique(listed)))
    *galleries, probes = places
    return Searches(tuple(galleries), probes)


def _flat_files(release: str, protocol: str) -> list[list[str]]:
    """For each template list, and then for the pairs, the names that it may have."""
    if protocol == "sets":
        names = [*_search_lists(release), f"11_{'_'.join(_GALLERIES[release])}_matches"]
    else:
        names = ["11_covariate_probe_reference", "11_covariate_matches"]
    return [_spellings(release, name) for name in names]


def _read_searches(protocols: Path, release: str) -> DataSet:
    tables = [read_table(file, _TEMPLATE_LIST) for file in find_search_lists(protocols, release)]
    dataset, ids = _read_templates(protocols, tables, release)
    return replace(dataset, searches=searches_of(tables, ids), edition="search")


def _read_lists(
    protocols: Path, template_lists: Sequence[Path], pair_list: Path, release: str, protocol: str
) -> DataSet:
    tables = [read_table(file, _TEMPLATE_LIST) for file in template_lists]
    dataset, ids = _read_templates(protocols, tables, release)
    templates = present(dataset.templates)
    index, _ = read_template_pairs(pair_list, ids, labelled=False)
    mated = same_person(people_of_sets(templates, present(dataset.faces.person)), index)
    has_one_face_each = len(templates.face) == len(ids)
    if protocol == "covariate" and has_one_face_each:
        return DataSet(dataset.faces, Pairs(templates.face.astype(np.int32)[index], mated), official=True)
    return replace(dataset, pairs=Pairs(index, mated))


def _read_templates(protocols: Path, tables: Sequence[Table], release: str) -> tuple[DataSet, Array]:
    """The faces and templates of these lists, and the templates' sorted ids."""
    face_of_row, keys = encode(pa.concat_arrays([_face_keys(table) for table in tables]))
    first_rows = _first_positions(face_of_row)
    ids, template_of_row = np.unique(_integers(tables, "template_id"), return_inverse=True)
    details = _details(protocols, release, tables, keys, first_rows)
    faces = _faces(protocols.parent, tables, first_rows, details)
    person = present(faces.person)

    # A template that stands in two lists holds each of its faces once.
    template, face = np.unique(np.stack([template_of_row, face_of_row]), axis=1)
    templates = Templates(names=pa.array(ids.astype(str)), template=template, face=face)
    is_stranger = person[face] != people_of_sets(templates, person)[template]
    if is_stranger.any():
        mixed = ids[template[is_stranger.argmax()]]
        raise FaceuqError(f"Template {mixed} in {protocols} holds more than one subject.")

    notes: tuple[str, ...] = ()
    if _MEDIUM in details:
        templates = replace(templates, medium=_media(details[_MEDIUM])[face])
    else:
        notes = ("No SIGHTING_ID was found, so the frames of a video are not pooled first.",)
    return DataSet(faces, templates=templates, official=True, notes=notes), ids


def _face_keys(table: Table) -> pa.Array:
    """Text that tells each row's face from all others: its file and its subject, since an image can show several."""
    subjects = np.nan_to_num(table.numbers("subject_id", optional=True), nan=_NO_SUBJECT).astype(np.int64)
    as_text = pa.array(subjects).cast(pa.large_string())
    return pc.binary_join_element_wise(table.paths("filename"), as_text, pa.scalar("|", pa.large_string()))


def _first_positions(numbers: Array) -> Array:
    """Where each distinct number first occurs, from the lowest number to the highest."""
    _, positions = np.unique(numbers, return_index=True)
    return positions


def _integers(tables: Sequence[Table], column: str) -> Array:
    return np.concatenate([table.integers(column) for table in tables])


def _faces(root: Path, tables: Sequence[Table], rows: Array, details: dict[str, pa.Array]) -> Faces:
    """The faces in these rows of the template lists, counted through all of them."""
    names = pa.concat_arrays([table.paths("filename") for table in tables]).take(rows)
    boxes = np.concatenate([table.matrix(_BOX, optional=True) for table in tables])[rows]
    attributes = {name: details[name] for name in _ATTRIBUTES if name in details}
    source = ImageFolder.at(image_folder(root, ["images"], names))
    faces = Faces(names, source, boxes=boxes, attributes=attributes, upright=False)
    return faces.with_people(_integers(tables, "subject_id")[rows])


def _details(
    protocols: Path, release: str, tables: Sequence[Table], keys: pa.Array, rows: Array
) -> dict[str, pa.Array]:
    """Each face's medium and attributes: from its row of the template lists, or else by its key from the metadata."""
    if all(_MEDIUM in table for table in tables):
        return _detail_columns(tables, rows)
    file = find_optional(protocols, in_folders(_FLAT_FOLDERS, f"{release}_metadata.csv"))
    if file is None:
        return {}
    metadata = read_table(file, _METADATA)
    return _detail_columns([metadata], pc.index_in(keys, _face_keys(metadata)))


def _detail_columns(tables: Sequence[Table], rows: Array | pa.Array) -> dict[str, pa.Array]:
    """These rows of the details that all the tables have. A null row gives empty cells."""
    details = {}
    for name in (_MEDIUM, *_ATTRIBUTES):
        if all(name in table for table in tables):
            values = pa.concat_arrays([table.text(name, optional=True) for table in tables])
            details[name] = values.take(rows).fill_null("")
    return details


def _media(sightings: pa.Array) -> Array:
    """A number for each face's medium. A face without a sighting gets a negative one of its own."""
    numbers, _ = encode(sightings)
    is_known = np.asarray(pc.not_equal(sightings, ""))
    own_numbers = -1 - np.arange(len(sightings))
    return np.where(is_known, numbers, own_numbers)
