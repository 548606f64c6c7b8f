"""Frame-to-frame jitter of the hard palate on the last third of usc75, and whether it follows a slow drift.

python benchmarks/steadiness.py DATA [MODEL]
"""

import sys
from pathlib import Path

import cv2
import numpy as np

import atb_keras
from atb_keras.geometry.view import invert, transform

MM_PER_PIXEL = 2.4
DRIFT_PX = np.array([4.0, 3.0])


def palate_heights(tracks: atb_keras.Tracks, columns: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    """Return (frames, columns): the y of the upper boundary at each x, with each frame's shift taken off."""
    curves = (tracks.contour("upper", frame) - shift for frame, shift in enumerate(shifts))
    return np.array([np.interp(columns, np.maximum.accumulate(curve[:, 0]), curve[:, 1]) for curve in curves])


def main(data: str, model: str = "bundled") -> None:
    video = atb_keras.open_video(next(Path(data, "usc75").glob("*.mp4")))
    frames = video.frames(2 * len(video) // 3)
    tracks = atb_keras.segment(frames, model, fps=video.fps)
    lip, velum = np.median(transform(tracks.views, tracks.landmarks), axis=0)[[0, 3]]
    # The hard palate: from a quarter to two thirds of the way from the upper lip to the velum's tip.
    columns = transform(invert(tracks.views[0]), lip + np.linspace(0.25, 0.65, 20)[:, None] * (velum - lip))[:, 0]
    heights = palate_heights(tracks, columns, np.zeros((len(frames), 2)))
    steps = np.diff(heights, axis=0) * MM_PER_PIXEL
    print(f"jitter: mean {np.abs(steps).mean():.2f} mm, root mean square {np.sqrt(np.square(steps).mean()):.2f} mm")

    shifts = np.linspace(0, 1, len(frames))[:, None] * DRIFT_PX
    moves = (np.column_stack([np.eye(2), shift]) for shift in shifts)
    drifting = np.stack([cv2.warpAffine(frame, move, video.size) for frame, move in zip(frames, moves, strict=True)])
    misses = np.abs(palate_heights(atb_keras.segment(drifting, model, fps=video.fps), columns, shifts) - heights)
    drift_mm, miss_mm = np.hypot(*DRIFT_PX) * MM_PER_PIXEL, misses.mean() * MM_PER_PIXEL
    print(f"with a drift of {drift_mm:.0f} mm, the palate is off by {miss_mm:.2f} mm")


if __name__ == "__main__":
    main(*sys.argv[1:])
