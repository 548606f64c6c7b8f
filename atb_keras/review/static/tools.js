// What the pointer does on the picture.

import { $, tell, write } from "./dom.js";
import { closest, distance, grip, isWhole, moved, pulled, redrawn, RINGS, withLandmark } from "./shapes.js";

const HINTS = {
  drag: "Drag a contour to pull that stretch along, or a dot to slide a landmark. The wheel zooms; then drag elsewhere to pan.",
  redraw: "Press on a contour, draw where it should run, and let go on the same contour.",
  place: "Drag to move all contours together, as after placing a template.",
};
const NOTHING_TO_HOLD = "There is no contour to take hold of. H shows hidden ones, and T places a template.";
// In screen pixels.
const LANDMARK_REACH = 8;
const CONTOUR_REACH = 18;
const STROKE_REACH = 40;
const LEAST_MOVE = 3;
// A stroke's points lie this far apart, as a share of the picture's side.
const STROKE_STEP = 0.006;

export class Tools {
  /** While the button is down: what `move` makes of a point, and the `shape` or `stroke` so far. */
  gesture = null;
  /** What a press would take hold of. */
  lit = null;
  #tool;
  #desk;
  #stage;

  constructor(desk, stage) {
    [this.#desk, this.#stage] = [desk, stage];
    const on = (type, handle, options) => {
      const listener = (event) => {
        if (desk.recording) handle(event);
        desk.redraw();
      };
      stage.canvas.addEventListener(type, listener, options);
    };
    on("pointerdown", (event) => this.#press(event));
    on("pointermove", (event) => this.#move(event));
    on("pointerup", () => this.#release());
    on("pointercancel", () => this.cancel());
    on("pointerleave", () => (this.lit = null));
    on("contextmenu", (event) => event.preventDefault());
    on(
      "wheel",
      (event) => {
        event.preventDefault();
        stage.zoomBy(Math.exp(-event.deltaY * (event.deltaMode ? 0.05 : 0.002)), stage.pointAt(event));
      },
      { passive: false },
    );
    this.choose("drag");
  }

  choose(tool) {
    this.#tool = tool;
    this.cancel();
    write("tool-hint", HINTS[tool]);
    for (const button of document.querySelectorAll("[data-tool]")) {
      button.setAttribute("aria-pressed", button.dataset.command === tool);
    }
    for (const part of document.querySelectorAll("[data-for-tool]")) part.hidden = part.dataset.forTool !== tool;
  }

  cancel() {
    this.gesture = this.lit = null;
  }

  /** The shape on the screen, if it can be edited now. */
  get #shape() {
    const { recording, frame, shown, player } = this.#desk;
    if (shown !== frame || !recording.has(frame) || player.playing || !this.#stage.shows.contours) return null;
    const shape = recording.shape(frame);
    return isWhole(shape) ? shape : null;
  }

  #find(shape, point) {
    const { aspect } = this.#desk.recording;
    const { scale, extent } = this.#stage;
    const marks = shape.landmarks.map((mark) => (mark ? distance(mark, point, aspect) * scale : Infinity));
    if (Math.min(...marks) < LANDMARK_REACH) return { landmark: marks.indexOf(Math.min(...marks)) };
    const gaps = RINGS.map((name) => closest(shape[name], point, aspect).gap * scale);
    if (Math.min(...gaps) > CONTOUR_REACH) return null;
    return grip(shape, RINGS[gaps.indexOf(Math.min(...gaps))], point, $("reach").valueAsNumber * extent, aspect);
  }

  #press(event) {
    if (this.gesture) return;
    const stage = this.#stage;
    const { aspect } = this.#desk.recording;
    const start = stage.pointAt(event);
    const shift = (point) => stage.within(point).map((value, axis) => value - stage.within(start)[axis]);
    this.#desk.player.pause();
    const shape = event.button === 0 ? this.#shape : null;
    const held = shape && this.#tool === "drag" ? this.#find(shape, start) : null;
    let move;
    if (held?.points) move = (point) => ({ shape: pulled(shape, held, shift(point)) });
    else if (held) move = (point) => ({ shape: withLandmark(shape, held.landmark, point, aspect) });
    else if (shape && this.#tool === "place") {
      move = (point) => ({ shape: moved(shape, ([x, y]) => [x + shift(point)[0], y + shift(point)[1]]) });
    } else if (shape && this.#tool === "redraw") {
      const stroke = [stage.within(start)];
      move = (point) => {
        const next = stage.within(point);
        if (distance(next, stroke.at(-1), aspect) > STROKE_STEP * stage.extent) stroke.push(next);
        return { stroke };
      };
    } else if (stage.zoomed || event.button !== 0) {
      move = (point) => stage.panBy([point[0] - start[0], point[1] - start[1]]);
    } else
      move = () => tell(shape ? "Press closer to a contour: the stretch that will move lights up." : NOTHING_TO_HOLD);
    this.gesture = { start, move, before: shape };
    this.lit = null;
    stage.canvas.setPointerCapture(event.pointerId);
  }

  #move(event) {
    const { gesture } = this;
    const point = this.#stage.pointAt(event);
    if (gesture) {
      // A click that slips by a pixel or two is no correction.
      gesture.begun ||= distance(point, gesture.start, this.#desk.recording.aspect) * this.#stage.scale >= LEAST_MOVE;
      if (gesture.begun) Object.assign(gesture, gesture.move(point));
      return;
    }
    const shape = this.#shape;
    this.lit = shape && this.#tool === "drag" ? this.#find(shape, point) : null;
    const cursor = { drag: this.lit && "crosshair", redraw: "crosshair", place: "move" }[this.#tool];
    this.#stage.canvas.style.cursor = (shape && cursor) || (this.#stage.zoomed ? "grab" : "default");
  }

  #release() {
    const { before, stroke, shape } = this.gesture ?? {};
    const { recording, frame, editor } = this.#desk;
    this.cancel();
    const tolerance = STROKE_REACH / this.#stage.scale;
    const after = stroke?.length > 2 ? redrawn(before, stroke, tolerance, recording.aspect) : shape;
    if (after) editor.correct(frame, after);
    else if (stroke) tell("Nothing was changed: begin and end the line on the same contour.");
  }
}
