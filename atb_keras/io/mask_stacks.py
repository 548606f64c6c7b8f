"""TIFF stacks of masks: a page a frame, with 1 inside C1, 2 inside C2, 3 inside C3 and 0 elsewhere."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from atb_keras.errors import AtbError
from atb_keras.geometry.curve import Array
from atb_keras.io.drawn import Drawn, outlined
from atb_keras.io.exports import Note, filled, usable
from atb_keras.io.reading import check_limits
from atb_keras.io.seals import BLANK_SEAL, PREFIX, sealed_path
from atb_keras.io.tiff import check_complete
from atb_keras.tracks import Tracks

# Which rings each value lies inside. Rings can overlap where tissues touch, and values from 4 on keep that.
INSIDE = np.array([(0, 0, 0), (1, 0, 0), (0, 1, 0), (0, 0, 1), (1, 1, 0), (1, 0, 1), (0, 1, 1), (1, 1, 1)], bool)
VALUE_OF_BITS = np.argsort(INSIDE @ (1, 2, 4)).astype(np.uint8)
PLACEHOLDER = "masks"


def read_stack(path: Path) -> Drawn:
    """Trace every page."""
    with tifffile.TiffFile(path) as file:
        first = file.pages.first
        check_limits(path, len(file.pages), first.imagewidth, first.imagelength)
        check_complete(path, file)
        rings = [outlined(_masks(path, page.asarray())) for page in file.pages]
        note = first.description if first.software.startswith(PREFIX) else None
    return Drawn(rings, size=(first.imagewidth, first.imagelength), note=note, machine_made=True)


def _masks(path: Path, page: Array) -> Array:
    if page.ndim != 2 or (page != page.astype(np.uint8) % len(INSIDE)).any():
        raise AtbError(
            f"{path}: not a stack of masks; each page must hold 1 for C1, 2 for C2, 3 for C3 and 0 elsewhere"
        )
    return INSIDE.T[:, page.astype(np.uint8)]


@contextmanager
def stack_writer(path: Path) -> Iterator[Callable[[Tracks], None]]:
    """Yield a function that appends a block of frames as compressed pages."""
    note = Note(path)
    with sealed_path(path) as partial:
        with tifffile.TiffWriter(partial) as file:

            def append(block: Tracks) -> None:
                block = usable(block)
                for frame in range(len(block)):
                    c1, c2, c3 = (mask.view(np.uint8) for mask in filled(block, frame))
                    tags: dict[str, Any] = (
                        {"description": PLACEHOLDER, "software": BLANK_SEAL} if len(note) + frame == 0 else {}
                    )
                    file.write(VALUE_OF_BITS[c1 + 2 * c2 + 4 * c3], compression="zlib", metadata=None, **tags)
                note.add(block)

            yield append
        tifffile.tiffcomment(partial, note.text())
