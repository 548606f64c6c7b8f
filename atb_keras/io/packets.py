"""Decode any range of a video's frames exactly, by an index of its packets."""

from array import array
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Self

import av
import numpy as np

from atb_keras.errors import AtbError
from atb_keras.geometry.curve import Array
from atb_keras.io.reading import MAX_FRAMES, MAX_SIDE, check_limits

# Playlists are left out: one named `clip.avi` could lead FFmpeg to other files, or to the network.
OPTIONS = {
    "protocol_whitelist": "file",
    "format_whitelist": "avi,mov,matroska,mpeg,mpegts,mpegvideo,m4v,asf,flv,ogg,gif,nut,mxf,ivf",
    "max_pixels": str((MAX_SIDE + 64) ** 2),
}
# A packet this small may only say "the same picture again", and give no frame.
REPEAT_BYTES = 16


class Damaged(Exception):
    """The packets do not give the frames that they should."""


def open_container(path: Path) -> av.container.InputContainer:
    """Open a file on disk, whatever its name looks like."""
    return av.open(f"file:{path.absolute()}", "r", options=OPTIONS)


def prepared(stream: av.VideoStream) -> av.VideoStream:
    """Keep a stream's decoder to one thread: threads cost more than small frames do, and files run side by side."""
    stream.codec_context.thread_count = 1
    return stream


@dataclass(frozen=True, eq=False)
class Index:
    """A stream's packets, numbered in the order in which they are stored."""

    stream: int
    positions: Array  # in the file; -1 if unknown
    sizes: Array
    decode_stamps: Array
    show_stamps: Array  # one a frame
    keys: Array  # the packets at which decoding can start
    key_frames: Array  # their frames
    shown: Array  # the packet of each frame, in the order of showing
    frame_of: Array  # each packet's frame; -1 if it has none

    @classmethod
    def scan(
        cls, path: Path, container: av.container.InputContainer, stream: av.VideoStream
    ) -> tuple[Self, av.VideoFrame]:
        """Return the index of a stream just opened, and its first frame. Frame counts in headers are not trusted."""
        # Where the stamps may not give the order of showing, only decoding everything can.
        reorders = stream.codec_context.has_b_frames
        demuxer = container.format.name.split(",")[0]
        decode_all = demuxer not in ("mov", "matroska") and (reorders or demuxer not in ("avi", "gif"))
        rows, decoded, first = array("q"), array("q"), None
        stamp = 0
        for packet in container.demux(stream):
            if packet.is_corrupt or len(rows) > 6 * MAX_FRAMES:
                check_limits(path, len(rows) // 6, 0, 0)
                raise Damaged
            if size := packet.size:
                position, due, shown_at = packet.pos, packet.dts, packet.pts
                stamp = shown_at if shown_at is not None else due if due is not None else stamp
                decode_all |= not rows and not packet.is_keyframe
                rows.extend((position or -1, size, stamp if due is None else due, stamp))
                rows.extend((packet.is_keyframe, packet.is_discard))
                packet.pts = len(rows) // 6 - 1
            if decode_all or first is None:
                for frame in packet.decode():
                    first = first or frame
                    decoded.append(frame.pts or 0)
                    if frame.is_corrupt:
                        raise Damaged
        if first is None:
            raise AtbError(f"{path}: holds no frames, or is truncated; copy or export it again")
        positions, sizes, dts, pts, key, discarded = np.frombuffer(rows, np.int64).reshape(-1, 6).T
        order = np.argsort(pts, kind="stable")
        shown = np.array(decoded) if decode_all else order[discarded[order] == 0]
        frame_of = np.full(len(sizes), -1)
        frame_of[shown] = np.arange(len(shown))
        keys = np.flatnonzero((key == 1) & (positions >= 0) & (frame_of >= 0))
        # An AVI has no times of showing, only one slot after another.
        stamps = np.sort(dts[shown]) if demuxer == "avi" else pts[shown]
        return cls(stream.index, positions, sizes, dts, stamps, keys, frame_of[keys], shown, frame_of), first

    def key_before(self, frame: int) -> int:
        """Return the packet to start from for `frame`."""
        found = np.searchsorted(self.key_frames, frame, side="right")
        return int(self.keys[found - 1]) if found else 0


class Decoder:
    """An open file and a place in it. It serves one reader at a time."""

    def __init__(self, path: Path, index: Index) -> None:
        self._path, self._index = path, index
        self._container = open_container(path)
        self._frames = self._decode(self._packets(), 0)
        self._next = 0

    def close(self) -> None:
        """Close the file."""
        self._container.close()

    def frames(self, start: int, stop: int) -> Iterator[av.VideoFrame]:
        """Yield these frames. It seeks unless decoding on from here is the shorter way."""
        key = self._index.key_before(start)
        if not self._index.frame_of[key] <= self._next <= start:
            self._next = max(int(self._index.frame_of[key]), 0) if key else 0
            self._frames = self._decode(self._from_packet(key), key)
        while self._next < stop:
            frame = next(self._frames, None)
            if frame is None:
                raise Damaged
            self._next += 1
            if self._next > start:
                yield frame

    def _packets(self) -> Iterator[av.Packet]:
        stream = self._container.streams[self._index.stream]
        assert isinstance(stream, av.VideoStream)
        return self._container.demux(stream if stream.codec_context.is_open else prepared(stream))

    def _from_packet(self, key: int) -> Iterator[av.Packet]:
        """Return the packets from number `key` on. A seek can land late, so where it landed is checked."""
        index = self._index
        earlier = index.keys[index.keys <= key][::-1]
        for target in earlier[[step for step in (0, 1, 8, 64) if step < len(earlier)]] if key else ():
            self._container.seek(int(index.decode_stamps[target]), stream=self._container.streams[index.stream])
            packets = self._packets()
            found = next((packet for packet in packets if (packet.pos or -1) >= index.positions[key]), None)
            if found is not None and (found.pos, found.size) == (index.positions[key], index.sizes[key]):
                return chain([found], packets)
        self._container.close()
        self._container = open_container(self._path)
        packets = self._packets()
        for _ in range(key):
            next(packet for packet in packets if packet.size)
        return packets

    def _decode(self, packets: Iterator[av.Packet], number: int) -> Iterator[av.VideoFrame]:
        """Yield every frame from `_next` on, given the packets from `number` on."""
        index, due, last = self._index, self._next, None

        def repeats(until: int) -> list[av.VideoFrame]:
            if last is None or index.sizes[index.shown[due:until]].max() > REPEAT_BYTES:
                raise Damaged
            return [last] * (until - due)

        for packet in packets:
            if packet.size:
                packet.pts, number = number, number + 1  # the decoder hands this on to the packet's frame
            for frame in packet.decode():
                if (shown := index.frame_of.item(frame.pts)) >= due:
                    if frame.is_corrupt:
                        raise Damaged
                    if shown > due:
                        yield from repeats(shown)
                    yield frame
                    due, last = shown + 1, frame
        if len(index.shown) > due:
            yield from repeats(len(index.shown))
