"""The synthetic sample as files."""

from pathlib import Path

import numpy as np

from atb_keras.errors import AtbError
from atb_keras.io.audio import Sound
from atb_keras.io.kinds import is_our_export
from atb_keras.io.textgrid import Tier, save_textgrid
from atb_keras.io.writers import WRITERS
from atb_keras.phantom import sample_transcript, synthesize
from atb_keras.phantom.voice import RATE, voice
from atb_keras.plotting.movies import write_mp4

NEARLY_LOSSLESS_CRF = 2
SAMPLE_MM_PER_PIXEL = 2.9


def write_sample(folder: Path) -> Path:
    """Write `sample.mp4` with sound, `sample.TextGrid` and the true contours as `sample.mat`. Return the video.

    A sample that is already there is kept, with whatever was changed in it.
    """
    path, grid, labels = (folder / f"sample{suffix}" for suffix in (".mp4", ".TextGrid", ".mat"))
    ours = labels.exists() and is_our_export(labels)
    if ours and path.exists() and grid.exists():
        return path
    for taken in (path, grid):
        if taken.exists() and not ours:
            raise AtbError(f"{taken}: is not the synthetic sample, so it is not overwritten; use another -o folder")
    video, truth = synthesize()
    edges = np.append(video.times, video.times[-1] + video.times[1])
    transcript = sample_transcript(float(edges[-1]))
    samples = voice(transcript["phones"])

    def sound(start: float, stop: float) -> Sound:
        return Sound(samples[round(start * RATE) : round(stop * RATE)], RATE, start)

    with WRITERS["spire"].write(folder / "sample") as append:
        append(truth)
    tiers = [Tier.from_entries(name, entries) for name, entries in transcript.items()]
    save_textgrid(tiers, 0, float(edges[-1]), grid)
    write_mp4(path, np.repeat(video.frames()[..., None], 3, axis=-1), edges, sound, NEARLY_LOSSLESS_CRF)
    return path
