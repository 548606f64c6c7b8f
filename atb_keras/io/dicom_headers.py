"""The few DICOM tags that place a frame in space and time. No tag that names or numbers a patient is ever read."""

import functools
import warnings
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from pydicom.valuerep import DT, TM

from atb_keras.errors import AtbError
from atb_keras.io.kinds import reading_as, require_file
from atb_keras.io.reading import check_limits

DATE_TIME_TAGS = ("FrameAcquisitionDateTime", "AcquisitionDateTime")
TIME_OF_DAY_TAGS = ("AcquisitionTime", "ContentTime")
# Seconds a unit.
OFFSET_TAGS = {"TriggerTime": 1e-3, "NominalCardiacTriggerDelayTime": 1e-3, "TemporalPositionTimeOffset": 1.0}
STEP_MS_TAGS = ("FrameTime", "TemporalResolution")
RATE_TAGS = ("CineRate", "RecommendedDisplayFrameRate")
SPACING_TAGS = ("PixelSpacing", "ImagerPixelSpacing", "NominalScannedPixelSpacing")
# The sequences in which an enhanced file keeps what a classic one has at its top.
GROUPS = (
    "FrameContentSequence",
    "PlanePositionSequence",
    "PlaneOrientationSequence",
    "PixelMeasuresSequence",
    "PixelValueTransformationSequence",
    "CardiacSynchronizationSequence",
    "TemporalPositionSequence",
    "MRImageFrameTypeSequence",
    "MREchoSequence",
)
FRAME_TAGS = (
    *DATE_TIME_TAGS,
    *TIME_OF_DAY_TAGS,
    *OFFSET_TAGS,
    *SPACING_TAGS,
    *("ImagePositionPatient", "ImageOrientationPatient", "SliceLocation", "EchoNumbers", "EffectiveEchoTime"),
    *("RescaleSlope", "RescaleIntercept", "ImageType", "ComplexImageComponent"),
    *("TemporalPositionIdentifier", "TemporalPositionIndex"),
)
WANTED = {pydicom.tag.Tag(name): name for name in FRAME_TAGS}


@dataclass(frozen=True, slots=True)
class Frame:
    """One frame of a file."""

    index: int
    plane: tuple[float, ...]  # its normal, its echo, and last its place along the normal in millimetres
    moment: int  # its temporal position; 0 if not given
    clocks: Mapping[str, float]  # seconds, by tag
    spacings: Mapping[str, tuple[float, float]]  # millimetres along (x, y), by tag
    rescale: tuple[float, float]
    is_phase: bool


@dataclass(frozen=True, slots=True)
class Header:
    """One file. One that holds no image, such as a report, has no frames."""

    path: Path
    series: tuple[int, str] = (0, "")  # number and UID
    instance: tuple[int | None, str] = (None, "")  # number and UID
    size: tuple[int, int] = (0, 0)
    photometric: str = ""
    aspect: float = 1.0
    rates: tuple[tuple[str, float], ...] = ()  # frames a second, by tag
    frames: tuple[Frame, ...] = ()
    is_cut_short: bool = False


def read_header(path: Path) -> Header:
    """Read a file's header. Finding, hashing and opening a series each need it, so it is remembered."""
    require_file(path)
    status = path.stat()
    return _read_header(path, status.st_size, status.st_mtime_ns)


@functools.lru_cache(maxsize=20_000)
def _read_header(path: Path, file_size: int, _modified: int) -> Header:
    # pydicom's warnings quote the values that it dislikes.
    with reading_as(path, "a DICOM image"), warnings.catch_warnings(action="ignore"), path.open("rb") as file:
        data = pydicom.dcmread(file, stop_before_pixels=True, force=True)
        kind = data.get("SOPClassUID") or data.file_meta.MediaStorageSOPClassUID
        if "Rows" not in data and "Image" not in kind.name and not pydicom.uid.MRImageStorage.startswith(kind):
            return Header(path)
        count, size = int(data.get("NumberOfFrames") or 1), (int(data.Columns), int(data.Rows))
        check_limits(path, count, *size)
        syntax, room = data.file_meta.get("TransferSyntaxUID"), file_size - file.tell()
        if syntax is None:
            raise AtbError(f"{path}: a DICOM file without its file header; convert it, as with dcmconv")
        frame_bytes = size[0] * size[1] * data.get("SamplesPerPixel", 1) * data.BitsAllocated // 8
        if syntax.is_encapsulated:
            is_cut_short = room < 8 * count or not _ends_its_fragments(file, file_size)
        else:
            is_cut_short = not syntax.is_deflated and room < frame_bytes * count * (
                2 / 3 if "422" in data.PhotometricInterpretation else 1
            )
        tall, wide = data.get("PixelAspectRatio") or (1, 1)
        rates = [(tag, 1000 / float(data.get(tag))) for tag in STEP_MS_TAGS if data.get(tag)]
        rates += [(tag, float(data.get(tag))) for tag in RATE_TAGS if data.get(tag)]
        return Header(
            path,
            (int(data.get("SeriesNumber") or 0), str(data.get("SeriesInstanceUID", ""))),
            (
                None if data.get("InstanceNumber") is None else int(data.InstanceNumber),
                str(data.get("SOPInstanceUID", "")),
            ),
            size,
            str(data.get("PhotometricInterpretation", "")),
            float(wide) / float(tall) if tall and wide else 1.0,
            tuple(rates),
            _frames(data, 1 if is_cut_short else count),
            is_cut_short,
        )


def _ends_its_fragments(file: Any, file_size: int) -> bool:
    """Return whether the delimiter that follows compressed frames is there."""
    file.seek(max(file.tell(), file_size - (1 << 16)))
    return b"\xfe\xff\xdd\xe0\0\0\0\0" in file.read()


def _frames(data: pydicom.Dataset, count: int) -> tuple[Frame, ...]:
    shared = _values(data)
    for group in data.get("SharedFunctionalGroupsSequence") or ():
        shared |= _group_values(group)
    groups = data.get("PerFrameFunctionalGroupsSequence") or ()
    steps = np.atleast_1d(np.array(data.get("FrameTimeVector") or (), float))
    offsets = np.cumsum(steps) / 1000 if len(steps) == count else ()
    plain = _frame(0, shared)
    frames = []
    for index in range(count):
        frame = _frame(index, shared | _group_values(groups[index])) if index < len(groups) else plain
        clocks = {**frame.clocks, "FrameTimeVector": offsets[index]} if len(offsets) else frame.clocks
        frames.append(Frame(index, frame.plane, frame.moment, clocks, frame.spacings, frame.rescale, frame.is_phase))
    return tuple(frames)


def _values(data: pydicom.Dataset) -> dict[str, Any]:
    return {WANTED[tag]: data[tag].value for tag in WANTED.keys() & data.keys() if not data[tag].is_empty}


def _group_values(group: pydicom.Dataset) -> dict[str, Any]:
    return {tag: value for name in GROUPS for item in group.get(name) or () for tag, value in _values(item).items()}


def _frame(index: int, tags: Mapping[str, Any]) -> Frame:
    across, down = np.reshape(np.array(tags.get("ImageOrientationPatient", (1, 0, 0, 0, 1, 0)), float), (2, 3))
    normal = across[[1, 2, 0]] * down[[2, 0, 1]] - across[[2, 0, 1]] * down[[1, 2, 0]]
    position = tags.get("ImagePositionPatient")
    place = normal @ np.array(position, float) if position else float(tags.get("SliceLocation", 0))
    echo = float(np.ravel(tags.get("EchoNumbers", tags.get("EffectiveEchoTime", 0)))[0])
    spacings = {
        tag: (float(tags[tag][1]), float(tags[tag][0])) for tag in SPACING_TAGS if np.size(tags.get(tag, 0)) == 2
    }
    return Frame(
        index,
        (*normal.round(1).tolist(), echo, float(place)),
        int(tags.get("TemporalPositionIndex", tags.get("TemporalPositionIdentifier", 0))),
        _clocks(tags),
        {tag: spacing for tag, spacing in spacings.items() if min(spacing) > 0},
        (float(tags.get("RescaleSlope", 1)), float(tags.get("RescaleIntercept", 0))),
        tags.get("ComplexImageComponent") == "PHASE"
        or not {"P", "PHASE"}.isdisjoint(np.ravel(tags.get("ImageType", ""))),
    )


def _clocks(tags: Mapping[str, Any]) -> dict[str, float]:
    clocks = {tag: float(tags[tag]) * unit for tag, unit in OFFSET_TAGS.items() if tag in tags}
    for tag in tags.keys() & {*DATE_TIME_TAGS, *TIME_OF_DAY_TAGS}:
        with suppress(ValueError):  # anonymisers leave all sorts in these
            time = DT(str(tags[tag])) if tag in DATE_TIME_TAGS else TM(str(tags[tag]).replace(":", ""))
            clocks[tag] = time.hour * 3600 + time.minute * 60 + time.second + time.microsecond / 1e6
    return clocks
