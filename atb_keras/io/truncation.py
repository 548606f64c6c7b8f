"""Tell a video file that was cut short from one whose header merely miscounts its frames.

FFmpeg plays whatever is left of either. Most containers also state their length in bytes, and that tells them apart.
"""

import struct
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

# What a writer that could not seek back leaves in place of a length.
UNKNOWN_RIFF_LENGTHS = (0, 0xFFFFFFFF)
ASF_FILE_PROPERTIES = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")


def is_cut_short(path: Path, demuxer: str) -> bool:
    """Return whether the file ends before its container says that it should. `demuxer` is FFmpeg's name for that."""
    if demuxer not in CHECKS:
        return False
    with path.open("rb") as file:
        return CHECKS[demuxer](file, path.stat().st_size)


def _at(file: BinaryIO, position: int, count: int) -> bytes:
    file.seek(max(position, 0))
    return file.read(count)


def _avi(file: BinaryIO, size: int) -> bool:
    end = 0
    while (head := _at(file, end + end % 2, 8)).startswith(b"RIFF"):
        length = int.from_bytes(head[4:], "little")
        if length in UNKNOWN_RIFF_LENGTHS:
            return False
        end += end % 2 + 8 + length
    return end > size


def _mov(file: BinaryIO, size: int) -> bool:
    end, name = 0, b""
    while end + 8 <= size:
        head = _at(file, end, 16)
        length, name = int.from_bytes(head[:4]), head[4:8]
        length = int.from_bytes(head[8:]) if length == 1 else length
        if length < 8:  # the box runs to the end of the file
            return False
        end += length
    return end > size and name in (b"mdat", b"moov", b"moof")


def _matroska(file: BinaryIO, size: int) -> bool:
    end = 0
    for _ in ("the EBML header", "the segment"):
        head = _at(file, end + 4, 8)
        width = 9 - head[0].bit_length()
        unknown = (1 << 7 * width) - 1
        length = int.from_bytes(head[:width]) & unknown
        if length == unknown:
            return False
        end += 4 + width + length
    return end > size


def _asf(file: BinaryIO, size: int) -> bool:
    _, _, properties = _at(file, 0, 1 << 16).partition(ASF_FILE_PROPERTIES)
    return int.from_bytes(properties[24:32], "little") > size


def _flv(file: BinaryIO, size: int) -> bool:
    _, found, value = _at(file, 0, 4096).partition(b"\x08filesize\0")
    return bool(found) and struct.unpack_from(">d", value)[0] > size


def _ogg(file: BinaryIO, size: int) -> bool:
    _, _, page = _at(file, size - (1 << 16), 1 << 16).rpartition(b"OggS\0")
    return len(page) < 22 or not page[0] & 4 or len(page) < 22 + page[21] + sum(page[22 : 22 + page[21]])


CHECKS: dict[str, Callable[[BinaryIO, int], bool]] = {
    "avi": _avi,
    "mov": _mov,
    "matroska": _matroska,
    "asf": _asf,
    "flv": _flv,
    "ogg": _ogg,
    "gif": lambda file, size: not _at(file, size - 64, 64).rstrip(b"\0\r\n").endswith(b"\0;"),
    "mpegts": lambda file, size: size % 188 != 0 and size % 192 != 0,
}
