"""What the public corpora's files do not say about themselves."""

import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple


class Corpus(NamedTuple):
    """One corpus: how it was recorded, and how its files are named."""

    fps: float
    mm_per_pixel: float
    side: int  # of a frame as recorded, in pixels
    endings: tuple[str, ...]  # of the files that hold an utterance; of two copies the one listed first is taken
    speaker_pattern: str
    speaker_case: Callable[[str], str]

    def speaker(self, name: str) -> str | None:
        """Return the speaker's name if it stands in a file's or folder's name."""
        found = re.search(rf"(?<![a-z0-9]){self.speaker_pattern}(?![a-z0-9])", name, re.IGNORECASE)
        return self.speaker_case(found[0]) if found else None

    def choose(self, files: Iterable[Path]) -> list[Path]:
        """Return one file for each utterance."""
        ranked = []
        for file in files:
            name = file.name.lower()
            if ending := max(filter(name.endswith, self.endings), key=len, default=None):
                # Only a name that holds its speaker tells one utterance from every other.
                utterance = (None if self.speaker(name) else file.parent, name.removesuffix(ending))
                ranked.append((file, utterance, self.endings.index(ending)))
        best = {utterance: rank for _, utterance, rank in sorted(ranked, key=lambda row: -row[2])}
        return [file for file, utterance, rank in ranked if rank == best[utterance]]


CORPORA = {
    "usc-timit": Corpus(23.18, 2.9, 68, (".avi", "_withaudio.avi"), "[fm][1-5]", str.upper),
    "usc75": Corpus(1000 / 12.008, 2.4, 84, ("_video.mp4", "_recon.h5"), r"sub\d{3}", str.lower),
}
