"""The whole job, run on the synthetic sample."""

from pathlib import Path

from atb_keras.errors import AtbError
from atb_keras.io.discovery import Recording
from atb_keras.io.reading import Reading
from atb_keras.io.writers import WRITERS
from atb_keras.plotting.figures import write_figure
from atb_keras.plotting.overlay import write_overlay
from atb_keras.plotting.request import Request
from atb_keras.plotting.sample import SAMPLE_MM_PER_PIXEL, write_sample
from atb_keras.segmenting.jobs import Job, run_job
from atb_keras.segmenting.model import BUNDLED, load_model
from atb_keras.segmenting.recording import Segmenter

# The middles of "m", "aa", "k" and "t".
SHOWN_FRAMES = (9, 14, 27, 43)
TITLE = "Synthetic sample"


def run_demo(folder: Path) -> dict[Path, str]:
    """Make the sample in `folder`, segment it with the bundled model and draw it. Return each file and what it is."""
    video = write_sample(folder)
    recording = Recording(video, Path(video.stem), None, Reading(mm_per_pixel=SAMPLE_MM_PER_PIXEL))
    job = Job(recording, folder, Segmenter(load_model(BUNDLED)), ("csv",))
    if error := run_job(job).error:
        raise AtbError(error)
    movie, picture = video.with_suffix(".overlay.mp4"), video.with_suffix(".overlay.png")
    write_overlay(job.result, movie, title=TITLE)
    write_figure(
        [job.result],
        picture,
        "frame",
        Request(frames=SHOWN_FRAMES, title=f"{TITLE}, traced by the bundled model"),
        dpi=130,
    )
    contours, landmarks = WRITERS["csv"].paths(job.stem)
    return {
        video: 'a synthetic head that says "mama keeps two cool teapots"',
        video.with_suffix(".TextGrid"): "its phones and words",
        video.with_suffix(".mat"): "its true contours",
        job.result: "the result: what the bundled model traced",
        contours: "the result's contours as a table",
        landmarks: "the result's landmarks as a table",
        movie: "the result over the video, with sound",
        picture: "the result on four frames",
    }
