"""ImageJ ROI sets, through roifile."""

import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from roifile import ROI_OPTIONS, ROI_TYPE, ImagejRoi

from atb_keras.anatomy import LANDMARKS, RINGS
from atb_keras.errors import AtbError
from atb_keras.geometry.curve import Array
from atb_keras.io.drawn import NO_RING, Drawn, frame_count
from atb_keras.io.exports import Note, shapes_of, usable
from atb_keras.io.reading import check_whole
from atb_keras.io.seals import BLANK_SEAL, sealed_path
from atb_keras.tracks import Tracks

# Some readers take every member of the archive for a ROI, so our note is a property of the last ROI.
NOTE_PROPERTY = "atb: "
# `C1`, `0007-C1`, or `C1-1` as ImageJ renames a second one.
NAME = re.compile(rf"(?<![a-z0-9])({'|'.join(RINGS + LANDMARKS)}|AVR)(?:-\d+)?$", re.IGNORECASE)
VERTEBRA = re.compile(r"(?<![a-z0-9])c[4-7]$", re.IGNORECASE)


def read_rois(path: Path) -> Drawn:
    """Read the ROIs whose names end in a ring's or a landmark's. Each belongs to the slice that it is tied to."""
    with zipfile.ZipFile(path) as archive:
        check_whole(path, sum(member.file_size for member in archive.infolist()))
        members = [name for name in archive.namelist() if name.endswith(".roi") and not Path(name).name.startswith(".")]
        rois = [(Path(member).stem, ImagejRoi.frombytes(archive.read(member))) for member in members]
    packed = next(filter(None, (re.search(rf"{NOTE_PROPERTY}(\w+)", roi.props) for _, roi in rois)), None)
    note = zlib.decompress(bytes.fromhex(packed[1])).decode() if packed else None
    named = [((roi.name or member).strip(), roi) for member, roi in rois]
    if any(VERTEBRA.search(name) for name, _ in named):
        raise AtbError(
            f"{path}: its ROIs c1, c2 and so on are vertebrae; trace the three air-tissue rings as C1, C2, C3"
        )
    shapes: dict[tuple[int, str], Array] = {}
    for name, roi in named:
        if found := NAME.search(name):
            key = _frame(name, roi), found[1].upper().replace("AVR", "TB")
            if key in shapes:
                raise AtbError(
                    f"{path}: slice {key[0] + 1} has two ROIs for {key[1]}; delete one, or tie each to its slice"
                )
            shapes[key] = np.asarray(roi.coordinates(), float).reshape(-1, 2) - _corner(roi)
            if key[1] in LANDMARKS and roi.roitype == ROI_TYPE.POINT and len(shapes[key]) > 1:
                raise AtbError(f"{path}: the ROI {name} holds several points; give each slice's {key[1]} its own ROI")
    if not note and not {name for _, name in shapes} >= set(RINGS):
        raise AtbError(f"{path}: lacks ROIs named C1, C2 and C3; rename them in the ROI Manager")
    frames = range(frame_count(path, [frame for frame, _ in shapes], note))
    landmarks = np.full((len(frames), len(LANDMARKS), 2), np.nan)
    for (frame, name), points in shapes.items():
        if name in LANDMARKS:
            landmarks[frame, LANDMARKS.index(name)] = points.mean(axis=0)
    rings = [[shapes.get((frame, name), NO_RING) for name in RINGS] for frame in frames]
    return Drawn(rings, landmarks, note=note, faults={"ROIs of other names left out": len(named) - len(shapes)})


def _corner(roi: ImagejRoi) -> float:
    """Return where the first pixel's centre is. ImageJ counts points and lines from there, areas from its corner."""
    return 0 if roi.roitype in (ROI_TYPE.POINT, ROI_TYPE.POLYLINE, ROI_TYPE.FREELINE) else 0.5


def _frame(name: str, roi: ImagejRoi) -> int:
    """Return the frame from the ROI's place in the stack, or else from a number before its name, or else 0."""
    numbered = re.match(r"(\d+)[-_ ][a-z]+\d?$", name, re.IGNORECASE)
    place = max(roi.t_position, roi.z_position) or roi.position or (int(numbered[1]) if numbered else 1)
    return max(place, 1) - 1


@contextmanager
def rois_writer(path: Path) -> Iterator[Callable[[Tracks], None]]:
    """Yield a function that appends a block of frames: a polygon for each ring and a point for each landmark."""
    note = Note(path)
    last: ImagejRoi | None = None
    with sealed_path(path) as partial, zipfile.ZipFile(partial, "w") as archive:
        archive.comment = BLANK_SEAL.encode()

        def append(block: Tracks) -> None:
            nonlocal last
            block = usable(block)
            for frame in range(len(block)):
                for name, points in shapes_of(block, frame).items():
                    if last:
                        archive.writestr(f"{last.name}.roi", last.tobytes())
                    last = _roi(name, points, len(note) + frame + 1)
            note.add(block)

        yield append
        if last:
            last.props = NOTE_PROPERTY + zlib.compress(note.text().encode()).hex() + "\n"
            archive.writestr(f"{last.name}.roi", last.tobytes())


def _roi(name: str, points: Array, position: int) -> ImagejRoi:
    roi = ImagejRoi(name=f"{position:04d}-{name}", position=position, options=ROI_OPTIONS.SUB_PIXEL_RESOLUTION)
    roi.roitype = ROI_TYPE.POLYGON if name in RINGS else ROI_TYPE.POINT
    roi.subpixel_coordinates = (points + _corner(roi)).astype(np.float32)
    whole = np.floor(roi.subpixel_coordinates).astype(np.int32)
    (roi.left, roi.top), (roi.right, roi.bottom) = whole.min(axis=0).tolist(), (whole.max(axis=0) + 1).tolist()
    roi.integer_coordinates, roi.n_coordinates = whole - (roi.left, roi.top), len(points)
    return roi
