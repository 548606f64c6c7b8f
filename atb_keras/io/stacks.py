"""Make a video of an array with any order of axes, reading it a block at a time."""

import math
import mmap
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, Literal

import numpy as np

from atb_keras.errors import AtbError
from atb_keras.geometry.curve import Array
from atb_keras.io.pixels import grey
from atb_keras.io.reading import MAX_FRAMES, Reading, check_limits, choose_slice
from atb_keras.video import Video, frame_times

# No shorter axis is a side of a picture.
MIN_SIDE = 16
BLOCK_PIXELS = 1 << 21
SAMPLES_AN_AXIS = 20
Take = Callable[[tuple[slice, ...]], Array]


@dataclass(frozen=True)
class Stack:
    """An array that need not be in memory, and what its file says about it."""

    shape: tuple[int, ...]
    take: Take  # one slice an axis
    time_axis: int | None = None
    likely_time_axis: int | None = None  # taken if the content does not tell
    colour_axis: int | None = None
    x_first: bool = False  # whether the first of the picture's two axes runs across it
    mm_per_step: Sequence[float | None] = ()  # by axis
    fps: float | None = None
    is_volume: bool = False  # whether three axes are all in space unless the content shows otherwise
    notes: tuple[str, ...] = ()


def mapped(
    opened: Callable[[], AbstractContextManager[IO[bytes]]],
    shape: tuple[int, ...],
    dtype: Any,
    offset: int,
    order: Literal["C", "F"] = "C",
) -> Take:
    """Return the `take` of an array that lies uncompressed in a file."""
    slowest = 0 if order == "C" else len(shape) - 1

    def piece(file: IO[bytes], index: tuple[slice, ...]) -> Array:
        # Mapped anew each time, since the pages of a lasting map would all count as the process's memory.
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as pages:
            return np.ndarray(shape, dtype, pages, offset, order=order)[index].copy(order="K")

    def take(index: tuple[slice, ...]) -> Array:
        rows = range(shape[slowest])[index[slowest]]
        together = max(BLOCK_PIXELS * 4 * shape[slowest] // (math.prod(shape) * rows.step), 1)
        parts = (rows[start : start + together] for start in range(0, len(rows), together))
        with opened() as file:
            spans = (slice(part.start, part.stop, part.step) for part in parts)
            return np.concatenate(
                [piece(file, (*index[:slowest], span, *index[slowest + 1 :])) for span in spans], slowest
            )

    return take


def array_stack(array: Array) -> Stack:
    """Wrap an array in memory."""
    return Stack(array.shape, array.__getitem__)


def holds_pictures(shape: Sequence[int], dtype: np.dtype) -> bool:
    """Return whether an array could be frames."""
    numeric = dtype.kind in "buifc" or dtype.names in (("real", "imag"), ("R", "G", "B"), ("R", "G", "B", "A"))
    return numeric and sum(length >= MIN_SIDE for length in shape) >= 2 and all(shape)


def check_shape(name: str | Path, shape: Sequence[int]) -> None:
    """Refuse an array that is past the limits whichever of its axes is time."""
    longest, second, third = [*sorted(shape, reverse=True), 1, 1, 1][:3]
    if third < MIN_SIDE:
        check_limits(name, third, longest, second)
    check_limits(name, longest if longest > MAX_FRAMES else 0, second, third)


def stack_video(stack: Stack, reading: Reading, path: Path | None = None) -> Video:
    """Work out which axes are time, colour and slices, and return the frames."""
    name = path or "the array"
    shape = stack.shape
    if not holds_pictures(shape, np.dtype(float)):
        raise AtbError(f"{name}: an array of shape {shape} holds no frames of at least {MIN_SIDE} × {MIN_SIDE} pixels")
    check_shape(name, shape)
    time, colour, index, notes = _axes(name, stack, reading)
    sides = [axis for axis, span in enumerate(index) if span == slice(None) and axis not in (time, colour)]
    if len(sides) != 2 or min(shape[axis] for axis in sides) < MIN_SIDE:
        raise AtbError(f"{name}: with axis {time} of {shape} as time, no picture is left; check --time-axis")
    down, across = sides[::-1] if stack.x_first else sides
    count = 1 if time is None else shape[time]
    check_limits(name, count, shape[across], shape[down])
    used = [axis for axis in (time, down, across, colour) if axis is not None]
    order = used + [axis for axis in range(len(shape)) if axis not in used]
    frame_shape = [shape[axis] for axis in used if axis != time]
    step = max(BLOCK_PIXELS // math.prod(frame_shape), 1)

    def read(start: int, stop: int) -> Iterator[Array]:
        stop = min(stop, count)
        for first in range(start, stop, step):
            spans = [slice(first, min(first + step, stop)) if axis == time else span for axis, span in enumerate(index)]
            yield from grey(stack.take(tuple(spans)).transpose(order).reshape(-1, *frame_shape), colour is not None)

    x, y = (stack.mm_per_step[axis] if axis < len(stack.mm_per_step) else None for axis in (across, down))
    spacing = (x, y) if x and y and 0 < x < math.inf and 0 < y < math.inf else None
    times = frame_times(count, stack.fps if stack.fps and 0 < stack.fps < math.inf else None)
    return Video(read, times, (shape[across], shape[down]), spacing, path, stack.notes + notes)


def _axes(
    name: str | Path, stack: Stack, reading: Reading
) -> tuple[int | None, int | None, list[slice], tuple[str, ...]]:
    """Return the axes of time and colour, an index that picks the slice, and what to tell the user."""
    shape, time = stack.shape, stack.time_axis
    if reading.time_axis is not None:
        if not -len(shape) <= reading.time_axis < len(shape):
            raise AtbError(f"{name}: an array of shape {shape} has no axis {reading.time_axis}; check --time-axis")
        time = reading.time_axis % len(shape) if len(shape) > 2 else None
    index = [slice(None) if length > 1 else slice(1) for length in shape]
    free = [axis for axis, length in enumerate(shape) if length > 1 and axis != time]
    colour = stack.colour_axis
    if colour is None and len(free) > 2 and reading.slice is None:
        colour = next((axis for axis in reversed(free) if _is_colour(stack, axis)), None)
    free = [axis for axis in free if axis != colour]
    spare = len(free) - (2 if time is not None else 3)
    if spare > 1:
        raise AtbError(f"{name}: an array of shape {shape} has too many axes; save one slice's frames on their own")
    if spare == 1 or (len(free) == 3 and stack.is_volume and reading.slice is not None):
        across_slices = min(reversed(free), key=lambda axis: shape[axis])
        chosen = choose_slice(name, shape[across_slices], reading, f"slices (axis {across_slices} of {shape})")
        index[across_slices] = slice(chosen, chosen + 1)
        free.remove(across_slices)
    if time is not None or len(free) < 3:
        return time, colour, index, ()
    time, notes = _time_axis(name, stack, free, index)
    return time, colour, index, notes


def _sample(stack: Stack, index: list[slice]) -> Array:
    steps = [-(-length // SAMPLES_AN_AXIS) for length in stack.shape]
    spans = [
        slice(step // 2, None, step) if span == slice(None) else span for span, step in zip(index, steps, strict=True)
    ]
    return stack.take(tuple(spans))


def _is_colour(stack: Stack, axis: int) -> bool:
    """Tell channels from three or four slices or frames: they are bytes and come last, or are the same picture."""
    if stack.shape[axis] not in (3, 4):
        return False
    sample = _sample(stack, [slice(None)] * len(stack.shape))
    if sample.dtype == np.uint8 and axis == len(stack.shape) - 1:
        return True
    channels = np.moveaxis(grey(sample), axis, 0)[:3].astype(float)
    return bool(np.mean(np.ptp(channels, axis=0) <= 0.005 * np.percentile(channels, 98)) > 0.9)


def _time_axis(name: str | Path, stack: Stack, free: list[int], index: list[slice]) -> tuple[int, tuple[str, ...]]:
    """Choose among three axes. A head changes far less along time than it does across the picture."""
    shape = stack.shape
    short = [axis for axis in free if shape[axis] < MIN_SIDE]
    if short and not stack.is_volume:
        return short[0], ()
    lengths = [shape[axis] for axis in free]
    odd = [axis for axis in free if len(set(lengths)) == 2 and lengths.count(shape[axis]) == 1]
    sample = grey(_sample(stack, index)).astype(float)
    sample = np.minimum(sample, np.percentile(sample, 98))
    (least, steadiest), (next_least, _), _ = sorted((sample.var(axis=axis).mean(), axis) for axis in free)
    if least < 0.5 * next_least and short in ([], [steadiest]):
        expected = not stack.is_volume and steadiest in (stack.likely_time_axis, *odd)
        note = f"axis {steadiest} of {shape} changes least and was taken as time; --time-axis chooses another"
        return steadiest, () if expected else (note,)
    if stack.is_volume:
        raise AtbError(f"{name}: {shape} may be a volume or a video; give --slice for one, --time-axis for the other")
    if max(lengths) > 4 * sorted(lengths)[1]:  # no picture is that oblong
        return free[lengths.index(max(lengths))], ()
    if stack.likely_time_axis in free or odd:
        return stack.likely_time_axis if stack.likely_time_axis in free else odd[0], ()
    choices = ", ".join(map(str, free[:-1])) + f" or {free[-1]}"
    raise AtbError(f"{name}: cannot tell which axis of {shape} is time; give --time-axis {choices}")
