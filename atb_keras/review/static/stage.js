// The picture with its contours, and the zoom and contrast that it is seen with.

import { $, clamp, cleared, colour } from "./dom.js";
import { BOUNDARIES, LANDMARKS, RING_OF_LANDMARK, RINGS } from "./shapes.js";

// Where each landmark's name stands, so that those of the two lips do not cover each other.
const LABEL_OFFSETS = [
  [-26, -8],
  [-24, 16],
  [-6, 20],
  [-30, 16],
  [10, 4],
];
// Tissue far from the coil is dim, so dark greys are lifted.
const GAMMA = 0.8;

export class Stage {
  canvas = $("picture");
  shows = { contours: true, airway: false, original: true };
  #image = document.createElement("canvas");
  #painted = {};
  #size = [1, 1];
  #aspect = 1;
  #white = 255;
  #zoom = 1;
  #centre = [0, 0];

  open({ size, aspect, white }) {
    const alike = String(size) === String(this.#size);
    [this.#size, this.#aspect, this.#white] = [size, aspect, white];
    [this.#image.width, this.#image.height] = size;
    this.#painted = { data: new ImageData(...size) };
    if (!alike) this.fit();
  }

  fit() {
    this.#zoom = 1;
    this.#centre = this.#size.map((side) => (side - 1) / 2);
  }

  get zoomed() {
    return this.#zoom !== 1;
  }

  /** The picture's longer side, in pixel heights. */
  get extent() {
    return Math.max(this.#size[0] * this.#aspect, this.#size[1]);
  }

  /** Screen pixels to one pixel's height. */
  get scale() {
    const { clientWidth, clientHeight } = this.canvas;
    return this.#zoom * Math.min(clientWidth / (this.#size[0] * this.#aspect), clientHeight / this.#size[1]);
  }

  /** Return the point of the video under the pointer. */
  pointAt({ clientX, clientY }) {
    const box = this.canvas.getBoundingClientRect();
    const { x, y } = this.#matrix()
      .inverse()
      .transformPoint({ x: clientX - box.left, y: clientY - box.top });
    return [x, y];
  }

  /** Return the nearest point that is not far outside the picture. */
  within(point) {
    return point.map((value, axis) => clamp(value, -0.1 * this.#size[axis], 1.1 * this.#size[axis]));
  }

  zoomBy(factor, about = this.#centre) {
    const zoom = clamp(this.#zoom * factor, 0.5, 30);
    this.panBy(about.map((value, axis) => (this.#centre[axis] - value) * (1 - this.#zoom / zoom)));
    this.#zoom = zoom;
  }

  panBy(shift) {
    this.#centre = this.within(this.#centre.map((value, axis) => value - shift[axis]));
  }

  /** Draw a frame. `id` tells its pixels from others; `original` is the model's shape, `lit` and `stroke` the tool's. */
  draw({ id, pixels, shape, original, unusable, lit, stroke }) {
    const matrix = this.#matrix();
    const context = cleared(this.canvas);
    this.#paint(id, pixels);
    context.save();
    context.transform(matrix.a, 0, 0, matrix.d, matrix.e, matrix.f);
    context.drawImage(this.#image, -0.5, -0.5);
    context.restore();
    if (!this.shows.contours) return;

    const onScreen = ([x, y]) => [matrix.a * x + matrix.e, matrix.d * y + matrix.f];
    const trace = (points, style, width, { wanted = () => true, open = false, dash = [] } = {}) => {
      context.beginPath();
      let joined = false;
      for (let i = 0; i < points.length - (open ? 1 : 0); i++) {
        const next = (i + 1) % points.length;
        if (wanted(i, next) && !joined) context.moveTo(...onScreen(points[i]));
        joined = wanted(i, next);
        if (joined) context.lineTo(...onScreen(points[next]));
      }
      Object.assign(context, { strokeStyle: style, lineWidth: width, lineJoin: "round" }).setLineDash(dash);
      context.stroke();
    };

    const tissue = (ring) => (i, next) => !(ring[i][2] && ring[next][2]);
    for (const name of original && this.shows.original ? RINGS : []) {
      trace(original[name], "#fffa", 1, { wanted: tissue(original[name]), dash: [4, 4] });
    }
    context.globalAlpha = unusable ? 0.35 : 1;
    for (const name of RINGS) {
      const ring = shape[name];
      trace(ring, colour(name), 1.75, { wanted: tissue(ring) });
      trace(ring, colour(name), 1, { wanted: (i, next) => ring[i][2] && ring[next][2], dash: [2, 4] });
    }
    if (this.shows.airway)
      BOUNDARIES.forEach((name) => trace(shape[name] ?? [], colour("airway"), 2.5, { open: true }));
    if (lit?.points)
      trace(lit.points, colour(lit.name), 4, { wanted: (i, next) => lit.weights[i] && lit.weights[next] });
    if (stroke) trace(stroke, "white", 2, { open: true });

    context.setLineDash([]);
    Object.assign(context, { font: "600 11px system-ui, sans-serif", strokeStyle: "black", lineWidth: 2.5 });
    shape.landmarks.forEach((mark, i) => {
      if (!mark) return;
      const [x, y] = onScreen(mark);
      context.fillStyle = colour(RING_OF_LANDMARK[i]);
      context.beginPath();
      context.arc(x, y, lit?.landmark === i ? 7 : 4, 0, 2 * Math.PI);
      context.stroke();
      context.fill();
      const label = [LANDMARKS[i], x + LABEL_OFFSETS[i][0], y + LABEL_OFFSETS[i][1]];
      context.strokeText(...label);
      context.fillText(...label);
    });
    context.globalAlpha = 1;
  }

  #matrix() {
    const [across, down] = [this.scale * this.#aspect, this.scale];
    const [x, y] = this.#centre;
    const { clientWidth, clientHeight } = this.canvas;
    return new DOMMatrix([across, 0, 0, down, clientWidth / 2 - across * x, clientHeight / 2 - down * y]);
  }

  #paint(id, pixels) {
    const [brightness, contrast] = [$("brightness").valueAsNumber, $("contrast").valueAsNumber];
    const look = `${id} ${brightness} ${contrast}`;
    if (look === this.#painted.look) return;
    const greys = Uint32Array.from({ length: 256 }, (_, value) => {
      const level = ((value / this.#white) ** (GAMMA / 2 ** brightness) - 0.4) * 2 ** contrast + 0.4;
      return 0xff000000 | (0x010101 * Math.round(255 * clamp(level, 0, 1)));
    });
    const words = new Uint32Array(this.#painted.data.data.buffer);
    for (let i = 0; i < words.length; i++) words[i] = greys[pixels[i]];
    this.#image.getContext("2d").putImageData(this.#painted.data, 0, 0);
    this.#painted.look = look;
  }
}
