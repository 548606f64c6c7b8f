"""One recording's share of a corpus run: from its file to its finished outputs."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from atb_keras import __version__
from atb_keras.errors import AtbError
from atb_keras.io.corrections import corrections_path
from atb_keras.io.discovery import Recording
from atb_keras.io.hdf5 import read_column, read_result
from atb_keras.io.results import iter_tracks
from atb_keras.io.sources import source_hash
from atb_keras.io.videos import open_video
from atb_keras.io.writers import WRITERS
from atb_keras.segmenting.recording import Segmenter
from atb_keras.segmenting.summary import Outcome, summarise
from atb_keras.tracks import Origin


@dataclass(frozen=True)
class Job:
    """All that a worker needs, in a form that can be sent to another process or machine."""

    recording: Recording
    output: Path
    segmenter: Segmenter
    formats: tuple[str, ...] = ()

    @property
    def stem(self) -> Path:
        return self.output / self.recording.stem

    @property
    def result(self) -> Path:
        return WRITERS["h5"].paths(self.stem)[0]

    def failure(self, cause: str) -> Outcome:
        """Return the outcome of this job going wrong."""
        return Outcome(self.recording, error=" ".join(cause.split()))


def run_job(job: Job, advance: Callable[[float], None] = lambda share: None) -> Outcome:
    """Do what is not yet done for one recording. A failure is an outcome, so that it stops no other job."""
    try:
        outcome = _segment(job, advance)
        _export(job)
        return outcome
    except AtbError as error:
        return job.failure(str(error))
    except OSError as error:
        return job.failure(f"{job.recording.path}: {error}; check the permissions and the free space")
    except Exception as error:
        return job.failure(f"{job.recording.path}: {error!r}; this is a fault in atb-keras, please report it")


def _segment(job: Job, advance: Callable[[float], None]) -> Outcome:
    """Write the result, unless it is there already."""
    recording, segmenter = job.recording, job.segmenter
    digest = source_hash(recording.path, recording.reading)
    origin = _earlier_origin(job, digest)
    if origin and _is_current(origin, job, digest):
        return summarise(recording, job.result, read_column(job.result, "confidence"), origin.notes, skipped=True)
    video = open_video(recording.path, recording.reading)
    confidence, done = np.zeros(len(video), np.float32), 0
    with WRITERS["h5"].write(job.stem) as append:
        for block in segmenter.blocks(video, segmenter.origin(video, recording.reading, recording.speaker, digest)):
            append(block)
            confidence[done : done + len(block)] = block.confidence
            done += len(block)
            advance(done / len(video))
    return summarise(recording, job.result, confidence, video.notes, skipped=False)


def _earlier_origin(job: Job, digest: str) -> Origin | None:
    """Return the origin of the result that is in the job's place, and refuse one of another recording of its name."""
    try:
        origin = read_result(job.result, slice(0)).origin
    except AtbError:
        return None
    recording, other = job.recording, origin.source
    if other and origin.source_hash != digest and other.exists() and not other.samefile(recording.path):
        raise AtbError(f"{recording.path}: {job.result} holds the result of {other}; choose another folder")
    return origin


def _is_current(origin: Origin, job: Job, digest: str) -> bool:
    """Say whether a result was made from the same input, model and settings."""
    recording, segmenter = job.recording, job.segmenter
    return (
        (origin.source, origin.source_hash, origin.speaker) == (recording.path.resolve(), digest, recording.speaker)
        and (origin.model.get("digest"), origin.version) == (segmenter.model.digest, __version__)
        and origin.settings == segmenter.settings(recording.reading)
    )


def _export(job: Job) -> None:
    """Write the other formats from the result, with any corrections, unless they are newer than both."""
    made = max(path.stat().st_mtime_ns for path in (job.result, corrections_path(job.result)) if path.exists())
    stale = [
        WRITERS[name]
        for name in dict.fromkeys(job.formats)
        if not all(path.exists() and path.stat().st_mtime_ns >= made for path in WRITERS[name].paths(job.stem))
    ]
    with ExitStack() as stack:
        appenders = [stack.enter_context(writer.write(job.stem)) for writer in stale]
        for _, block in iter_tracks(job.result) if stale else ():
            for append in appenders:
                append(block)
