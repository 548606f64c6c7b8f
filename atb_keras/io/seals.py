"""Tell a file that we exported from one that a person has drawn or edited, which must never be overwritten.

An export carries a checksum of itself in its format's place for a comment.
"""

import mmap
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from atb_keras.io.atomic import atomic_path

PREFIX = "written by atb-keras "
DIGITS = 8
# What a writer puts in the file.
BLANK_SEAL = PREFIX + "0" * DIGITS


@contextmanager
def sealed_path(path: Path) -> Iterator[Path]:
    """As `atomic_path`, for a file in which the writer leaves a `BLANK_SEAL` to fill in."""
    with atomic_path(path) as partial:
        yield partial
        place, checksum, _ = inspect_seal(partial)
        with partial.open("r+b") as file:
            file.seek(place)
            file.write(checksum)


def inspect_seal(path: Path) -> tuple[int, bytes, bytes]:
    """Return where the seal's digits are, what they should be, and what they are. ValueError if there is no seal."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        if (start := content.find(PREFIX.encode())) < 0:
            raise ValueError(f"{path} has no seal")
        place = start + len(PREFIX)
        with memoryview(content) as view:
            checksum = zlib.crc32(view[place + DIGITS :], zlib.crc32(view[:place]))
        return place, b"%08x" % checksum, content[place : place + DIGITS]
