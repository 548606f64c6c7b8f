"""Ways in which another lab's copy of a clip differs. Each returns the frames and the transform that moved them."""

import io

import av
import cv2
import numpy as np

from atb_keras.geometry.view import scaling

SAME = np.eye(2, 3)


def _moved(frames, affine, size, interpolation=cv2.INTER_LINEAR):
    return np.stack([cv2.warpAffine(frame, affine, size, flags=interpolation) for frame in frames]), affine


def tissue_brightness(frames):
    """The mean of the tongue and jaw's part of a USC-TIMIT frame, where it is above that part's mean."""
    mouth = frames[:, 25:45, 20:45]
    return mouth[mouth > mouth.mean()].mean()


def plain(frames, rng):
    return frames, SAME


def mirrored(frames, rng):
    return frames[..., ::-1], np.array([[-1.0, 0, 67], [0, 1, 0]])


def turned(frames, rng):
    return _moved(frames, cv2.getRotationMatrix2D((33.5, 33.5), 90 * int(rng.integers(1, 4)), 1), (68, 68))


def tilted(frames, rng):
    affine = cv2.getRotationMatrix2D((33.5, 33.5), rng.choice([-1, 1]) * rng.uniform(10, 30), 1)
    affine[:, 2] += 14
    return _moved(frames, affine, (96, 96))


def enlarged(frames, rng):
    side = int(rng.integers(100, 600))
    return np.stack([cv2.resize(frame, (side, side), interpolation=cv2.INTER_CUBIC) for frame in frames]), scaling(
        side / 68, side / 68
    )


def padded(frames, rng):
    (top, _), (left, _) = margins = rng.integers(5, 50, (2, 2))
    return np.pad(frames, [(0, 0), *margins]), np.array([[1.0, 0, left], [0, 1, top]])


def recontrasted(frames, rng):
    return np.uint8(20 + 200 * (frames / 255) ** rng.choice([0.6, 1.5]) + 0.5), SAME


def noisy(frames, rng, share=0.1):
    noise = rng.normal(0, share * tissue_brightness(frames), frames.shape)
    return np.uint8(np.clip(frames + noise + 0.5, 0, 255)), SAME


def compressed(frames, rng, crf=28):
    stored = io.BytesIO()
    with av.open(stored, "w", format="mp4") as container:
        stream = container.add_stream("libx264", 23, options={"crf": str(crf)}, width=68, height=68)
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "gray")))
        container.mux(stream.encode())
    stored.seek(0)
    with av.open(stored, "r") as container:
        return np.stack([frame.to_ndarray(format="gray") for frame in container.decode(video=0)]), SAME


def very_noisy(frames, rng):
    return noisy(frames, rng, rng.uniform(0.2, 0.5))


def very_compressed(frames, rng):
    return compressed(frames, rng, int(rng.integers(36, 46)))


def blurred(frames, rng):
    sigma = rng.uniform(1.2, 2.2)
    return np.stack([cv2.GaussianBlur(frame, (0, 0), sigma) for frame in frames]), SAME


def signal_void(frames, rng):
    """A dark patch, such as dental work makes, in a third of the frames."""
    y, x = np.indices((68, 68))
    void = 1 - np.exp(-((np.hypot(x - rng.uniform(15, 45), y - rng.uniform(22, 40)) / rng.uniform(6, 11)) ** 4))
    frames = frames.copy()
    frames[len(frames) // 3 : 2 * len(frames) // 3] = frames[len(frames) // 3 : 2 * len(frames) // 3] * void
    return frames, SAME


MILD = (plain, mirrored, turned, tilted, enlarged, padded, recontrasted, noisy, compressed)
SEVERE = (very_noisy, very_compressed, blurred, signal_void)
