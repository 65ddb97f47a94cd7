"""Small data sets of generated faces, written in each real on-disk layout."""

import pickle
import struct

import numpy as np
from helpers import write_face, write_lines

from faceuq.imaging.crops import TEMPLATE

MAGIC = struct.pack("<I", 0xCED7230A)
POINTS = " ".join(f"{value:.3f}" for value in (TEMPLATE * 48 / 112).ravel())


def record(labels, image=b""):
    head = (
        struct.pack("<IfQQ", 0, labels, 0, 0)
        if np.isscalar(labels)
        else struct.pack(f"<IfQQ{len(labels)}f", len(labels), 0, 0, 0, *labels)
    )
    parts = (head + image).split(MAGIC)
    flags = [0] if len(parts) == 1 else [1, *[2] * (len(parts) - 2), 3]
    return b"".join(
        MAGIC + struct.pack("<I", flag << 29 | len(part)) + part + bytes(-len(part) % 4)
        for flag, part in zip(flags, parts, strict=True)
    )


def recordio(root, header=True, people=6, each=4):
    """Returns the images in order. The first holds the magic number, and so is split."""
    images = [write_face(root / "source" / f"{at}.jpg", at // each) for at in range(people * each)]
    images[0] += bytes(-len(images[0]) % 4) + MAGIC + b"tail"
    records = {at + header: record([at // each, 0] if header else at // each, image) for at, image in enumerate(images)}
    if header:
        records |= {len(images) + 1 + who: record([1 + who * each, 1 + (who + 1) * each]) for who in range(people)}
        records[0] = record([len(images) + 1, len(images) + 1 + people])
    offsets = np.cumsum([0, *map(len, records.values())])
    (root / "train.rec").write_bytes(b"".join(records.values()))
    write_lines(root / "train.idx", *(f"{key}\t{offset}" for key, offset in zip(records, offsets, strict=False)))
    return images


def verification_pack(root, wrap=bytes, protocol=2):
    images = [write_face(root / "source" / f"{at}.jpg", at // 2) for at in range(40)]
    pairs = [(2 * at, 2 * at + 1) if at % 2 else (2 * at, (2 * at + 2) % 40) for at in range(20)]
    (root / "lfw.bin").write_bytes(
        pickle.dumps(
            ([wrap(images[side]) for pair in pairs for side in pair], [bool(at % 2) for at in range(20)]), protocol
        )
    )
    return root / "lfw.bin"


def vggface2(root):
    names = [f"n00000{who}/000{at}_01" for who in range(2, 8) for at in range(1, 5)]
    for name in names:
        write_face(root / "train" / f"{name}.jpg", int(name[6]), 48)
    write_lines(root / "train_list.txt", *(f"{'train/' * (at % 2)}{name}.jpg" for at, name in enumerate(names)))
    write_lines(
        root / "identity_meta.csv",
        "Class_ID, Name, Sample_Num, Flag, Gender",
        'n000002, "Zoë, the Second", 4, 1, f,',
        *(f'n00000{who}," ""Generated_{who}""",4,1, m' for who in range(3, 8)),
    )
    write_lines(
        root / "bb_landmark/loose_bb_train.csv",
        "NAME_ID,X,Y,W,H",
        *(f'"{name}",{at % 5},6,30,36' for at, name in list(enumerate(names))[::-1]),
    )
    header = "NAME_ID," + ",".join(f"P{point}{axis}" for point in range(1, 6) for axis in "XY")
    write_lines(
        root / "bb_landmark/loose_landmark_train.csv",
        header,
        *(f'"{name}",{POINTS.replace(" ", ",")}' for name in names),
    )


def ijb_members():
    """(template, subject, file, medium) for 12 subjects with two templates each. Two frames share each medium."""
    return [
        (100 * side + 7 * subject + 1, subject + 1, f"{subject}_{side}_{at}.jpg", 10 * (2 * subject + side) + at // 2)
        for subject in range(12)
        for side in (0, 1)
        for at in range(3)
    ]


def ijb_insightface(root, release="ijbc"):
    members = ijb_members()
    for _, subject, name, _ in members:
        write_face(root / "loose_crop" / name, subject, 48)
    owner = {template: subject for template, subject, _, _ in members}
    write_lines(
        root / f"meta/{release}_face_tid_mid.txt",
        *(f"{name} {template} {medium}" for template, _, name, medium in members),
    )
    write_lines(
        root / f"meta/{release}_name_5pts_score.txt",
        *(f"{row[2]} {POINTS} {0.5 + at % 5 / 10}" for at, row in enumerate(members)),
    )
    write_lines(
        root / f"meta/{release}_template_pair_label.txt",
        *(f"{a} {b} {int(owner[a] == owner[b])}" for a in owner if a < 100 for b in owner if b > 100),
    )


def ijb_nist(root, flat):
    members, protocols = ijb_members(), root / "protocols"
    for _, subject, name, _ in members:
        write_face(root / "images/img" / name, subject, 48)

    def listing(path, rows, details, with_template=True):
        header = (
            ["TEMPLATE_ID"] * with_template
            + ["SUBJECT_ID", "FILENAME", "FACE_X", "FACE_Y", "FACE_WIDTH", "FACE_HEIGHT"]
            + ["SIGHTING_ID", "GENDER"] * details
        )
        cells = (
            [template] * with_template
            + [subject, f"img/{name}", 7, 3, 34, 44]
            + ([medium, subject % 2] if details else [])
            for template, subject, name, medium in rows
        )
        write_lines(protocols / path, *(",".join(map(str, row)) for row in [header, *cells]))

    enrolled, probes = ([row for row in members if (row[0] > 100) == side] for side in (False, True))
    singles = [(1000 + at, *row[1:]) for at, row in enumerate(members)]
    matches = sorted({f"{a[0]},{b[0]}" for a in enrolled for b in probes})
    single_matches = [f"{a[0]},{b[0]}" for a in singles[::3] for b in singles[1::3]]
    if flat:
        for name, rows in {
            "1N_gallery_G1": enrolled[:18],
            "1N_gallery_G2": enrolled[18:],
            "1N_probe_mixed": probes,
            "11_covariate_probe_reference": singles,
        }.items():
            listing(f"ijbc_{name}.csv", rows, details=True)
        write_lines(protocols / "ijbc_11_G1_G2_matches.csv", *matches)
        write_lines(protocols / "ijbc_11_covariate_matches.csv", *single_matches)
    else:
        for name, rows in {
            "test1/enroll": enrolled,
            "test1/verif": probes,
            "test2/enroll": singles,
            "test2/verif": singles,
        }.items():
            listing(f"{name}_templates.csv", rows, details=False)
        listing("ijbc_metadata.csv", [*members, members[0]], details=True, with_template=False)
        with (protocols / "ijbc_metadata.csv").open("a") as file:
            file.write("NaN,nonfaces/1.jpg,NaN,NaN,NaN,NaN,NaN,NaN\n")
        write_lines(protocols / "test1/match.csv", *matches)
        write_lines(protocols / "test2/match.csv", *single_matches)


def lfw(root, folder="lfw"):
    """Returns the rows of two folds, each of three mated and three non-mated pairs."""
    for who in range(7):
        for at in (1, 2):
            write_face(root / folder / f"Generated_{who}/Generated_{who}_{at:04d}.jpg", who)
    return [
        [f"Generated_{who}", "1", "2"] if mated else [f"Generated_{who}", "1", f"Generated_{who + 1}", "2"]
        for fold in (0, 3)
        for mated in (True, False)
        for who in range(fold, fold + 3)
    ]
