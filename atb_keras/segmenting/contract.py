"""What a network takes and gives. It is data in `model.json`, so that one runner serves every network."""

from dataclasses import dataclass

from atb_keras.geometry.curve import Array

# A cell of a landmark map covers this many pixels of the standard view each way.
HEAT_STRIDE = 2


def cells_to_view(cells: Array) -> Array:
    """Return places in a landmark map as pixels of the standard view."""
    return (cells + 0.5) * HEAT_STRIDE - 0.5


@dataclass(frozen=True)
class Contract:
    """In: `frames`, (frames, 72, 72, channels). Out: `masks`, three planes of logits, and `heat` if `landmarks`."""

    context_s: tuple[float, ...] = (0.0,)  # one channel for the frame at each of these offsets in time
    clip_mean: bool = False  # and a last channel for the mean frame
    output_scale: int = 1  # mask pixels to a pixel of the view
    landmarks: bool = False
    length_multiple: int = 1  # a network that convolves over time takes runs of a multiple of this many frames
    lookahead_frames: int = 0  # and its output for a frame depends on this many later ones

    @property
    def channels(self) -> int:
        """The number of input channels."""
        return len(self.context_s) + self.clip_mean

    def hops(self, fps: float | None) -> list[int]:
        """Return each context channel's offset in frames. If the rate is unknown, neighbours are one frame away."""
        return [round(offset * fps) if fps else (offset > 0) - (offset < 0) for offset in self.context_s]
