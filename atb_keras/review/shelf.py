"""The recordings that were named: the only files that the server gives out."""

import hashlib
import os
import threading
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from atb_keras.errors import AtbError
from atb_keras.io.hdf5 import read_column
from atb_keras.io.results import find_results, still_doubtful
from atb_keras.review.recording import Extras, Recording

KEPT_OPEN = 4


class Shelf:
    """Opens recordings as they are asked for, and again when their files change."""

    def __init__(self, paths: Iterable[Path], extras: Extras | None = None) -> None:
        found = find_results(paths)
        stems = list(found.values())
        alike = len(set(stems)) < len(stems)
        # A key follows from the path alone, so a page left open means the same file after a restart.
        self.results = {hashlib.sha256(os.fsencode(path.resolve())).hexdigest()[:16]: path for path in found}
        self.names = {key: (path if alike else found[path]).as_posix() for key, path in self.results.items()}
        self._stems = found
        self._extras = extras or Extras()
        self._open: dict[str, Recording] = {}
        self._lock = threading.Lock()

    def open(self, key: str) -> Recording:
        """Return a recording as its files now stand."""
        path = self.results[key]
        with self._lock:
            recording = self._open.pop(key, None)
            if recording is None or recording.is_stale():
                recording = Recording(path, self._stems[path], self._extras, alone=len(self.results) == 1)
            self._open = dict([*self._open.items(), (key, recording)][-KEPT_OPEN:])
            return recording

    def count_doubtful(self) -> dict[str, int]:
        """Return how many doubtful frames await a person in each result that can be read."""
        counts = {}
        for key, path in self.results.items():
            with suppress(AtbError):  # the page gives the cause when that recording is chosen
                counts[key] = int(still_doubtful(path, read_column(path, "confidence")).sum())
        return counts
