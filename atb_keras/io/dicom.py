"""DICOM series and multi-frame DICOM, through pydicom."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

import numpy as np
import pydicom
from pydicom.pixels import get_decoder, iter_pixels

from atb_keras.errors import AtbError
from atb_keras.geometry.curve import Array
from atb_keras.io.dicom_headers import Frame, Header, read_header
from atb_keras.io.kinds import reading_as
from atb_keras.io.pixels import grey, inverted, stretched
from atb_keras.io.reading import Reading, check_limits, choose_slice
from atb_keras.io.series import counted_slots
from atb_keras.video import Video, frame_rate

# Where times come from, the most trusted first. RepetitionTime is never used: it often times a spoke, not a frame.
TIME_TAGS = (
    *("FrameAcquisitionDateTime", "FrameTimeVector", "TemporalPositionTimeOffset", "AcquisitionDateTime"),
    *("AcquisitionTime", "TriggerTime", "NominalCardiacTriggerDelayTime", "FrameTime", "TemporalResolution"),
    *("CineRate", "RecommendedDisplayFrameRate", "ContentTime"),
)
SAME_SLICE_MM = 0.5
DAY_SECONDS = 86_400
Placed = tuple[Header, Frame]


def dicom_series(files: Sequence[Path], reading: Reading) -> tuple[dict[str, list[Path]], list[Path]]:
    """Return the series among `files` by their numbers, and the files that are a recording each, or are damaged."""
    groups: dict[tuple[int, str], list[Path]] = {}
    alone = []
    for file in files:
        try:
            header = read_header(file)
        except AtbError:
            alone.append(file)
            continue
        # A file with one frame for each of its slices is one moment of a series.
        if header.frames and len({frame.plane for frame in header.frames}) == len(header.frames):
            groups.setdefault(header.series, []).append(file)
        elif header.frames and reading.series in (None, str(header.series[0])):
            alone.append(file)
    series, used = {}, Counter[int]()
    for (number, _), members in sorted(groups.items()):
        used[number] += 1
        name = str(number) if used[number] == 1 else f"{number}-{used[number]}"
        if len(members) > 1:
            series[name] = members
        elif reading.series in (None, name):
            alone += members
    return series, alone


def load_dicom(path: Path, reading: Reading, files: Sequence[Path] = ()) -> Video:
    """Open one file, or the `files` of a series in the folder `path`."""
    placed = _one_slice(path, _in_order(_headers(files or [path])), reading)
    header, frame = placed[0]
    if any(other.size != header.size for other, _ in placed):
        raise AtbError(f"{path}: the frames of the series differ in size; move the odd files out")
    check_limits(path, len(placed), *header.size)

    def read(start: int, stop: int) -> Iterator[Array]:
        for file, run in groupby(placed[start:stop], key=lambda pair: pair[0].path):
            frames = [frame for _, frame in run]
            with reading_as(file, "a DICOM image"):
                for frame, pixels in zip(frames, _pixels(file, [frame.index for frame in frames]), strict=True):
                    pixels, (slope, intercept) = grey(pixels, colour=pixels.ndim == 3), frame.rescale
                    yield pixels if frame.rescale == (1, 0) else pixels * np.float32(slope) + np.float32(intercept)

    times, notes = _times(placed, reading)
    spacing = next(iter(frame.spacings.values()), None)
    if not reading.mm_per_pixel and not all(
        np.allclose(other, spacing or 0, rtol=0.01) for other in frame.spacings.values()
    ):
        listing = [f"{tag} ({x:g} × {y:g} mm)" for tag, (x, y) in frame.spacings.items()]
        notes += (f"pixel size from {listing[0]}, not {' or '.join(listing[1:])}; --mm-per-pixel overrides it",)
    video = Video(read, times, header.size, spacing, path, notes)
    video = inverted(video) if header.photometric == "MONOCHROME1" else video
    return video if spacing else stretched(video, header.aspect)


def _headers(files: Sequence[Path]) -> list[Header]:
    """Return the headers of whole images, with a file that was copied twice counted once."""
    headers: dict[object, Header] = {}
    for header in map(read_header, files):
        if not header.frames:
            raise AtbError(f"{header.path}: a DICOM file without an image; give the files of an MR series")
        if header.is_cut_short:
            raise AtbError(f"{header.path}: truncated: the file ends before its pixels do; copy or export it again")
        number, uid = header.instance
        identity = (number, uid, *header.frames[0].clocks.values()) if uid and number is not None else header.path
        headers.setdefault(identity, header)
    return list(headers.values())


def _in_order(headers: list[Header]) -> list[Placed]:
    """Return the frames by temporal position, then by instance number, and without phase images if there are others."""
    placed = [(header, frame) for header in headers for frame in header.frames]
    placed = [(header, frame) for header, frame in placed if not frame.is_phase] or placed
    return sorted(placed, key=lambda pair: (pair[1].moment, pair[0].instance[0] or 0))


def _one_slice(path: Path, placed: list[Placed], reading: Reading) -> list[Placed]:
    slice_of: dict[tuple[float, ...], int] = {}
    count, last = 0, None
    for plane in sorted({frame.plane for _, frame in placed}):
        count += last is None or plane[:-1] != last[:-1] or plane[-1] - last[-1] > SAME_SLICE_MM
        slice_of[plane], last = count - 1, plane
    chosen = choose_slice(path, count, reading, "slices or echoes")
    placed = [(header, frame) for header, frame in placed if slice_of[frame.plane] == chosen]
    # Numbers can be missing or rewritten. If each frame says when it was acquired, that has the last word.
    for tag in (*TIME_TAGS[:5], *(["TriggerTime"] if len({header.instance[0] for header, _ in placed}) == 1 else [])):
        if (clock := _clock(placed, tag)) is not None and len(np.unique(clock)) == len(placed):
            return [placed[index] for index in np.argsort(clock)]
    return placed


def _clock(placed: list[Placed], tag: str) -> Array | None:
    """Return the seconds from the first frame by one tag, across midnight too, if every frame has it."""
    if not all(tag in frame.clocks for _, frame in placed):
        return None
    seconds = np.unwrap([frame.clocks[tag] for _, frame in placed], period=DAY_SECONDS)
    return (seconds - seconds[0]).round(6)


def _times(placed: list[Placed], reading: Reading) -> tuple[Array, tuple[str, ...]]:
    numbers = [header.instance[0] or 0 for header, _ in placed]
    slots, notes = counted_slots(np.array(numbers, float))
    found = {tag: slots / rate for tag, rate in placed[0][0].rates if rate > 0}
    found |= {tag: clock for tag in TIME_TAGS if (clock := _clock(placed, tag)) is not None}
    usable = [tag for tag in TIME_TAGS if tag in found and (np.diff(found[tag]) > 0).all()]
    if reading.fps or len(placed) == 1:
        return slots / (reading.fps or np.nan), notes
    if not usable:
        return slots * np.nan, (*notes, "no DICOM tag gives the frames' times; give --fps")
    rates = {tag: frame_rate(found[tag]) or 0 for tag in usable}
    others = [f"{tag} ({rate:.4g} fps)" for tag, rate in rates.items() if abs(rate / rates[usable[0]] - 1) > 0.01]
    note = f"times from {usable[0]} ({rates[usable[0]]:.4g} fps)"
    return found[usable[0]], (*notes, f"{note}, not {' or '.join(others)}; --fps overrides it" if others else note)


def _pixels(file: Path, indices: list[int]) -> Iterator[Array]:
    syntax = pydicom.filereader.read_file_meta_info(file).TransferSyntaxUID
    if syntax.is_encapsulated and not get_decoder(syntax).is_available:
        raise AtbError(f"{file}: compressed as {syntax.name}; `pip install python-gdcm` to read that")
    if syntax.is_deflated or read_header(file).photometric == "PALETTE COLOR":
        data = pydicom.dcmread(file)
        frames = iter_pixels(data, indices=indices)
        return (
            (pydicom.pixels.apply_color_lut(frame, data) for frame in frames)
            if "RedPaletteColorLookupTableDescriptor" in data
            else frames
        )
    return iter_pixels(file, indices=indices)
