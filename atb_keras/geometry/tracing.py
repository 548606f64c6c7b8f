"""Rings from a network's logits, at sub-pixel precision, for a block of frames at once.

OpenCV follows each border in whole pixels, fast. Every point is then moved to where the logit crosses zero between
a pixel inside and its neighbour outside, which makes it a vertex of marching squares.
"""

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from atb_keras.anatomy import RINGS
from atb_keras.geometry.curve import Array
from atb_keras.geometry.curves import Curves, offsets_of

# Logits are traced as 8-bit levels, spent on those near an edge: rounding noise makes still contours flicker.
LOGIT_RANGE = (-10, 15)
LEVELS_A_LOGIT = 255 / (LOGIT_RANGE[1] - LOGIT_RANGE[0])
ZERO = round(-LOGIT_RANGE[0] * LEVELS_A_LOGIT)
# In pixels of the standard view. Smaller pieces are specks, and pieces further off belong to something else.
LEAST_PIECE_AREA = 1.5
LONGEST_BRIDGE = 4.0
# Only in C2 is a hole air that belongs to the boundary: the dip behind the lip, or the one before the epiglottis.
OPENS_HOLES = "C2"
ALONG_LINK = np.linspace(0, 1, 9)[:, None, None]


@dataclass(frozen=True, eq=False)
class Traced:
    """The clockwise rings of one frame's three masks after another's, in the masks' pixels."""

    rings: Curves
    widths: Array  # (points,) over how many pixels the logit changes by 1 there: how unsure the place is


def to_levels(logits: Array) -> Array:
    """Return logits as the levels that an 8-bit network gives."""
    return np.clip(logits * LEVELS_A_LOGIT + (ZERO + 0.5), 0, 255).astype(np.uint8)


def trace(levels: Array, inside: Array, scale: int) -> Traced:
    """Trace each mask of (frames, 3, height, width), within the (height, width) mask `inside`.

    `scale` is the number of mask pixels to a pixel of the view, and points come about one of those apart.
    Masks never overlap: a pixel goes to the highest level. Loose pieces are rejoined, which changes `levels`.
    """
    # The masks lie one above another in one tall image, kept apart by a blank border.
    threshold = np.full(inside.shape, 255, np.uint8)
    np.copyto(threshold[1:-1, 1:-1], ZERO, where=inside[1:-1, 1:-1])
    masks = (levels > threshold).view(np.uint8)
    claims = masks[:, 0] + masks[:, 1]
    claims += masks[:, 2]
    frames, pixels = np.divmod(np.flatnonzero(np.greater(claims, 1, out=claims.view(bool))), inside.size)
    winners = levels.reshape(len(levels), len(RINGS), -1)[frames, :, pixels].argmax(axis=1)
    masks.reshape(len(levels), len(RINGS), -1)[frames, :, pixels] = winners[:, None] == np.arange(len(RINGS))
    masks, levels = masks.reshape(-1, *inside.shape), levels.reshape(-1, *inside.shape)
    return _onto_zero(_largest_borders(masks, levels, scale), masks, levels, scale)


def _largest_borders(masks: Array, levels: Array, scale: int) -> list[Array]:
    """Return the outer border of each mask as (points, 1, 2) pixels of the tall image, anticlockwise."""
    count, height, width = masks.shape
    pieces: list[list[tuple[float, Array]]] = [[] for _ in range(count)]
    least = LEAST_PIECE_AREA * scale**2
    for border in cv2.findContours(masks.reshape(-1, width), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]:
        area, index = -cv2.contourArea(border, True), border.item(1) // height  # negative for a hole
        # The border runs through pixel centres, half a pixel inside a piece and half a pixel outside a hole.
        if abs(area + len(border) / 2) >= least and (area >= 0 or RINGS[index % len(RINGS)] == OPENS_HOLES):
            pieces[index].append((area, border))
    borders = []
    for index, found in enumerate(pieces):
        border = found[0][1] if found else np.empty((0, 1, 2), np.int32)
        if len(found) > 1:
            (_, border), *rest = sorted(found, key=lambda piece: -piece[0])
            top = np.array([0, index * height], np.int32)
            main, reach = border[:, 0] - top, LONGEST_BRIDGE * scale
            links = [_link(masks[index], levels[index], main, b[:, 0] - top, area >= 0, reach) for area, b in rest]
            if any(links):
                joined = cv2.findContours(masks[index], cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]
                border = max(joined, key=cv2.contourArea) + top
        borders.append(border)
    return borders


def _link(mask: Array, levels: Array, main: Array, piece: Array, island: bool, reach: float) -> bool:
    """Join an island to the main piece, or open a hole, along the short line that the levels resist least.

    Return whether the piece was near enough.
    """
    left, top, width, height = cv2.boundingRect(piece)
    longest = reach if island else 2 * reach
    # A dip opens upwards into the airway, though the chin may be nearer.
    bottom = top + (height + longest if island else height / 2)
    x, y = main.T
    main = main[(x >= left - longest) & (x <= left + width + longest) & (y >= top - longest) & (y <= bottom)]
    if not len(main):
        return False
    piece = piece[:: len(piece) // 16 + 1]
    lengths = np.hypot(main[:, 0, None] - piece[:, 0], main[:, 1, None] - piece[:, 1], dtype=np.float32)
    starts, ends = np.nonzero(lengths <= min(lengths.min() + reach / 2, longest))
    if not len(starts):
        return False
    x, y = (main[starts] + 0.5 + ALONG_LINK * (piece[ends] - main[starts])).astype(int).T
    sign = 1 if island else -1
    resistance = np.maximum(sign * (ZERO - levels[y, x].astype(int)), 0).sum(axis=1) + len(ALONG_LINK)
    best = (resistance * lengths[starts, ends]).argmin()
    line = cv2.line(np.zeros_like(mask), main[starts[best]].tolist(), piece[ends[best]].tolist(), 1, 1, cv2.LINE_4)
    changed = np.flatnonzero(line.view(bool) & (mask.view(bool) != island))
    levels.put(changed, ZERO + sign * round(LEVELS_A_LOGIT))
    mask.put(changed, island)
    return True


@cache
def _crossings(width: int) -> Array:
    """Return (2, steps, 2): the way from a step's start to a pixel inside, and from that to its neighbour outside.

    Border following guarantees a pixel outside the mask on the right of each clockwise step. It is a direct
    neighbour of the step's start if the step is diagonal, and of its end if not. A step's row is its flat length.
    """
    across, down = np.indices((3, 3)).reshape(2, -1) - 1
    diagonal = across * down != 0
    table = np.zeros((2, 2 * width + 3, 2), np.int32)
    table[0, down * width + across] = np.column_stack([across * ~diagonal, down * ~diagonal])
    table[1, down * width + across] = (
        np.column_stack([diagonal * across - down, across + diagonal * down]) >> diagonal[:, None]
    )
    return table


def _onto_zero(borders: list[Array], masks: Array, levels: Array, scale: int) -> Traced:
    _, height, width = masks.shape
    offsets = offsets_of(np.array([len(border) for border in borders]))
    starts, ends = offsets[:-1][offsets[1:] > offsets[:-1]], offsets[1:][offsets[1:] > offsets[:-1]]
    # Reversing the whole runs each border clockwise, so that each step leads to the point before.
    here = np.concatenate(borders[::-1]).view(np.int64).ravel()[::-1].copy().view(np.int32).reshape(-1, 2)
    flat = (here[:, 1] * width + here[:, 0]).astype(np.intp)
    steps = np.empty_like(flat)
    np.subtract(flat[:-1], flat[1:], out=steps[1:])
    steps[starts] = flat[ends - 1] - flat[starts]
    to_inner, to_outer = _crossings(width)
    inner, outward = flat + (to_inner @ [1, width]).take(steps), (to_outer @ [1, width]).take(steps)

    # One point a pixel of the view is enough, except along a slit or a spike, whose two sides would then cross.
    thin = masks.take(inner + 2 * outward, mode="clip") >= masks.take(inner - outward, mode="clip")
    wanted = thin.copy()
    wanted[::scale] = True
    wanted[1:] |= thin[:-1]
    wanted[:-1] |= thin[1:]
    kept = np.flatnonzero(wanted)
    inner, outward, steps, offsets = inner.take(kept), outward.take(kept), steps.take(kept), kept.searchsorted(offsets)

    counts, numbers = np.diff(offsets), np.arange(len(masks))
    rivals = [np.repeat(((numbers + by) % len(RINGS) - numbers % len(RINGS)) * height * width, counts) for by in (1, 2)]
    high, low = np.maximum(_margin(levels, inner, rivals), 0.01), _margin(levels, inner + outward, rivals)
    # A neighbour with a positive margin lies off the image, whose edge is halfway there.
    drop = high - np.where(low <= 0, low, -high)
    pixels = here.take(kept, axis=0) + to_inner.take(steps, axis=0)
    pixels[:, 1] -= np.repeat(numbers.astype(np.int32) * height, counts)
    points, share = pixels.astype(np.float32), high / drop
    for axis in (0, 1):
        points[:, axis] += share * to_outer[:, axis].astype(np.float32).take(steps)
    return Traced(Curves(points, offsets, np.zeros(len(kept), bool)), LEVELS_A_LOGIT / drop)


def _margin(levels: Array, pixels: Array, rivals: list[Array]) -> Array:
    """Return by how much a mask beats air and the other two. The zero levels of these do not cross each other."""
    best = np.maximum(np.maximum(levels.take(pixels + rivals[0]), levels.take(pixels + rivals[1])), ZERO)
    return np.subtract(levels.take(pixels), best, dtype=np.float32)
