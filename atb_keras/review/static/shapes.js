// Changing contours. A point is [x, y, closing] in the video's pixels, and a shape is {C1, C2, C3, landmarks}.
// Nothing is changed in place. `aspect`, a pixel's width over its height, makes distances those on the screen.

export const RINGS = ["C1", "C2", "C3"];
export const BOUNDARIES = ["upper", "lower"];
export const LANDMARKS = ["UL", "LL", "TB", "VEL", "GLTB"];
export const RING_OF_LANDMARK = ["C1", "C2", "C2", "C1", "C3"];

export const isWhole = (shape) => RINGS.every((name) => shape[name].length);
export const distance = (a, b, aspect) => Math.hypot((a[0] - b[0]) * aspect, a[1] - b[1]);

const between = (a, b, share) => [a[0] + (b[0] - a[0]) * share, a[1] + (b[1] - a[1]) * share, a[2] && b[2] ? 1 : 0];
const rolled = (ring, first) => [...ring.slice(first), ...ring.slice(0, first)];

/** Return only what a person edits: the server cuts the airway's two sides from it. */
export function editable({ C1, C2, C3, landmarks }) {
  return { C1, C2, C3, landmarks };
}

/** Return the place on a ring closest to `target`: its point, its gap, and the vertex and share of its segment. */
export function closest(ring, target, aspect) {
  let best = { gap: Infinity };
  ring.forEach((a, index) => {
    const b = ring[(index + 1) % ring.length];
    const [dx, dy] = [(b[0] - a[0]) * aspect, b[1] - a[1]];
    const along = ((target[0] - a[0]) * aspect * dx + (target[1] - a[1]) * dy) / (dx * dx + dy * dy || 1);
    const share = Math.max(0, Math.min(1, along));
    const point = between(a, b, share);
    const gap = distance(point, target, aspect);
    if (gap < best.gap) best = { index, share, point, gap };
  });
  return best;
}

/** Return how far round a ring each vertex lies, and then the whole way round. */
function stations(ring, aspect) {
  const lengths = [0];
  ring.forEach((point, i) => lengths.push(lengths[i] + distance(point, ring[(i + 1) % ring.length], aspect)));
  return lengths;
}

/** Take hold of a ring near `target`. Each point's weight falls smoothly from 1 there to 0 at `reach` along the ring. */
export function grip(shape, name, target, reach, aspect) {
  const ring = shape[name];
  const lengths = stations(ring, aspect);
  const round = lengths.at(-1);
  const stationOf = (point) => {
    const { index, share } = closest(ring, point, aspect);
    return lengths[index] + share * (lengths[index + 1] - lengths[index]);
  };
  const held = stationOf(target);
  const weightAt = (station) => {
    const away = Math.min(Math.abs(station - held), round - Math.abs(station - held)) / Math.min(reach, round / 2);
    return away < 1 ? (1 + Math.cos(Math.PI * away)) / 2 : 0;
  };
  const [points, weights] = [[], []];
  ring.forEach((point, i) => {
    // A long segment gets more points within reach, or it could not bend.
    const length = lengths[i + 1] - lengths[i];
    const pieces = Math.max(1, Math.floor((8 * length) / reach));
    for (let piece = 0; piece < pieces; piece++) {
      const station = lengths[i] + (length * piece) / pieces;
      if (piece && ![-1, 0, 1].some((side) => weightAt(station + (side * length) / pieces))) continue;
      points.push(piece ? between(point, ring[(i + 1) % ring.length], piece / pieces) : point);
      weights.push(weightAt(station));
    }
  });
  const marks = shape.landmarks.map((mark, i) =>
    mark && RING_OF_LANDMARK[i] === name ? weightAt(stationOf(mark)) : 0,
  );
  return { name, points, weights, marks };
}

/** Return the shape with a gripped stretch, and the landmarks on it, pulled by [dx, dy]. */
export function pulled(shape, { name, points, weights, marks }, [dx, dy]) {
  const pull = ([x, y], weight) => [x + dx * weight, y + dy * weight];
  return {
    ...editable(shape),
    [name]: points.map((point, i) =>
      weights[i] ? [...pull(point, weights[i]), weights[i] > 0.2 ? 0 : point[2]] : point,
    ),
    landmarks: shape.landmarks.map((mark, i) => mark && pull(mark, marks[i])),
  };
}

/** Return the shape with one landmark slid to the place on its ring nearest to `target`. */
export function withLandmark(shape, index, target, aspect) {
  const [x, y] = closest(shape[RING_OF_LANDMARK[index]], target, aspect).point;
  return { ...editable(shape), landmarks: shape.landmarks.map((mark, i) => (i === index ? [x, y] : mark)) };
}

/** Return the shape with `stroke` in place of the stretch that it spans, or null if its ends are not near one ring. */
export function redrawn(shape, stroke, tolerance, aspect) {
  const ends = (name) => [stroke[0], stroke.at(-1)].map((end) => closest(shape[name], end, aspect));
  const miss = (name) => Math.max(...ends(name).map((end) => end.gap));
  const name = RINGS.reduce((best, other) => (miss(other) < miss(best) ? other : best));
  if (miss(name) > tolerance) return null;

  const ring = shape[name];
  let [from, to] = ends(name);
  let line = smoothed(stroke);
  if (from.index + from.share > to.index + to.share) [from, to, line] = [to, from, line.reverse()];
  const inner = ring.slice(from.index + 1, to.index + 1);
  const outer = rolled(ring, to.index + 1).slice(0, ring.length - inner.length);
  // Of the two ways round between the stroke's ends, the one that strays less from it is replaced.
  const stray = (arc) => arc.reduce((most, point) => Math.max(most, closest(line, point, aspect).gap), 0);
  const innerGoes = stray(inner) <= stray(outer);
  const joined = innerGoes ? [...outer, ...line] : [...inner, ...line.reverse()];
  const drawn = rolled(joined, startOf(joined, ring[0], aspect));

  const landmarks = shape.landmarks.map((mark, i) => {
    if (!mark || RING_OF_LANDMARK[i] !== name) return mark;
    const now = closest(drawn, mark, aspect);
    return now.gap > closest(ring, mark, aspect).gap + 1e-6 ? now.point.slice(0, 2) : mark;
  });
  return { ...editable(shape), [name]: drawn, landmarks };
}

function startOf(ring, start, aspect) {
  const { index, share } = closest(ring, start, aspect);
  return index + Math.round(share);
}

/** Take the hand's tremor out of a stroke. Its ends stay. */
function smoothed(stroke) {
  return stroke.map((point, i) => {
    const [before, after] = [stroke[i - 1], stroke[i + 1]];
    return before && after ? between(point, between(before, after, 0.5), 0.5) : [point[0], point[1], 0];
  });
}

/** Return the shape with every point and landmark sent through `move`, which takes and gives [x, y]. */
export function moved(shape, move) {
  const rings = RINGS.map((name) => [name, shape[name].map((point) => [...move(point), point[2]])]);
  return { ...Object.fromEntries(rings), landmarks: shape.landmarks.map((mark) => mark && move(mark)) };
}

/** Return the shape enlarged, turned clockwise by degrees, or mirrored, about the middle of the tongue's ring. */
export function reposed(shape, { zoom = 1, turn = 0, mirror = false }, aspect) {
  const [cx, cy] = [0, 1].map((axis) => shape.C2.reduce((sum, point) => sum + point[axis], 0) / shape.C2.length);
  const [cos, sin] = [Math.cos, Math.sin].map((part) => zoom * part((turn * Math.PI) / 180));
  return moved(shape, (point) => {
    const [x, y] = [(point[0] - cx) * aspect * (mirror ? -1 : 1), point[1] - cy];
    return [cx + (cos * x - sin * y) / aspect, cy + sin * x + cos * y];
  });
}

/** Return the shape with whatever it lacks taken from `template`; or the template itself, if it lacks nothing. */
export function completed(shape, template, aspect) {
  if (isWhole(shape) && shape.landmarks.every(Boolean)) return editable(template);
  const rings = Object.fromEntries(RINGS.map((name) => [name, shape[name].length ? shape[name] : template[name]]));
  const landmarks = shape.landmarks.map((mark, i) => {
    const name = RING_OF_LANDMARK[i];
    return (shape[name].length && mark) || closest(rings[name], template.landmarks[i], aspect).point.slice(0, 2);
  });
  return { ...rings, landmarks };
}
