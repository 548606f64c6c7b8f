// Below the picture: confidence, a measure and the phones around this frame, and a strip of the whole recording.

import { $, clamp, cleared, colour, lastUpTo, write } from "./dom.js";

const LEFT = 112;
const RIGHT = 12;
// Each row's top and height.
const ROWS = { confidence: [2, 28], measure: [34, 44], phones: [82, 22], whole: [110, 13] };
const USUAL_SPAN_S = 6;
const SPAN_FRAMES = [10, 3000];
// Where several frames share a column of the strip, the later of these shows.
const KINDS = ["predicted", "accepted", "unusable", "corrected", "doubtful"];

export class Timeline {
  /** The frames in sight. */
  first = 0;
  span = 1;
  #canvas = $("timeline");
  #strip = document.createElement("canvas");
  #stripOf;
  #drawn;
  #step = 1; // screen pixels a frame
  #recording;

  constructor(desk) {
    let inStrip;
    const seek = ({ offsetX }) => {
      const share = clamp((offsetX - LEFT) / this.#width, 0, 0.999999);
      desk.goTo(Math.floor(inStrip ? share * this.#recording.length : this.first + share * this.span));
    };
    this.#canvas.onpointerdown = (event) => {
      if (!desk.recording || event.offsetX < LEFT) return;
      inStrip = event.offsetY > ROWS.whole[0] - 3;
      this.#canvas.setPointerCapture(event.pointerId);
      seek(event);
    };
    this.#canvas.onpointermove = (event) => this.#canvas.hasPointerCapture(event.pointerId) && seek(event);
    this.#canvas.onwheel = (event) => {
      event.preventDefault();
      if (!desk.recording || !event.deltaY) return;
      const share = (desk.frame - this.first) / this.span;
      this.#setSpan(this.span * (event.deltaY > 0 ? 1.15 : 1 / 1.15));
      this.first = Math.round(desk.frame - share * this.span);
      desk.redraw();
    };
  }

  open(recording) {
    this.#recording = recording;
    this.#stripOf = this.#drawn = null;
    this.first = 0;
    this.#setSpan(USUAL_SPAN_S * recording.fps);
  }

  draw(frame) {
    const recording = this.#recording;
    if (frame < this.first || frame >= this.first + this.span) this.first = frame - Math.floor(this.span / 5);
    this.first = clamp(this.first, 0, recording.length - this.span);
    this.#step = this.#width / this.span;
    const { version, phones, measured, unit } = recording;
    const content = [this.first, this.span, this.#step, version, phones.labels.length, measured, $("measure").value];
    if (String(content) !== this.#drawn) this.#drawRows();
    this.#drawn = String(content);
    $("cursor").style.translate = `${Math.round(this.#x(frame + 0.5))}px`;
    const value = recording.measure($("measure").value, frame);
    write("value", Number.isFinite(value) ? `${value.toFixed(1)} ${unit}` : "–");
  }

  #drawRows() {
    const context = cleared(this.#canvas);
    Object.assign(context, { font: "12px system-ui, sans-serif", textBaseline: "middle", textAlign: "left" });
    context.fillStyle = "#11141a";
    for (const [top, height] of Object.values(ROWS)) context.fillRect(LEFT, top, this.#width, height);
    this.#drawConfidence(context);
    this.#drawMeasure(context);
    this.#drawPhones(context);
    this.#drawStrip(context);
  }

  get #width() {
    return Math.max(1, this.#canvas.clientWidth - LEFT - RIGHT);
  }

  #setSpan(frames) {
    this.span = Math.min(this.#recording.length, Math.round(clamp(frames, ...SPAN_FRAMES)));
  }

  #x(frame) {
    return LEFT + (frame - this.first) * this.#step;
  }

  #label(context, row, text, shift = 0) {
    context.fillStyle = colour("faint");
    context.fillText(text, 12, ROWS[row][0] + ROWS[row][1] / 2 + shift, LEFT - 16);
  }

  #drawConfidence(context) {
    const [top, height] = ROWS.confidence;
    const width = this.#step > 4 ? this.#step - 1 : Math.max(this.#step, 1);
    for (let frame = this.first; frame < this.first + this.span; frame++) {
      const kind = this.#recording.kindOf(frame);
      const level = ["predicted", "doubtful"].includes(kind) ? this.#recording.confidence[frame] || 0 : 1;
      context.fillStyle = colour(kind);
      const bar = Math.max(4, level * height);
      context.fillRect(this.#x(frame), top + height - bar, width, bar);
    }
    this.#label(context, "confidence", "Confidence");
  }

  #drawMeasure(context) {
    const [top, height] = ROWS.measure;
    const { value: name, selectedOptions } = $("measure");
    const values = Array.from({ length: this.span }, (_, i) => this.#recording.measure(name, this.first + i));
    const known = values.filter(Number.isFinite);
    const [low, high] = [name === "tract_length" ? Math.min(...known) : 0, Math.max(...known)];
    context.beginPath();
    values.forEach((value, i) => {
      if (!Number.isFinite(value)) return;
      const point = [
        this.#x(this.first + i + 0.5),
        top + height - 2 - ((value - low) / (high - low || 1)) * (height - 4),
      ];
      if (!Number.isFinite(values[i - 1])) context.moveTo(point[0] - 2, point[1]); // so that a lone value shows
      context.lineTo(...point);
    });
    Object.assign(context, { strokeStyle: colour("C2"), lineWidth: 1.5, lineJoin: "round" }).stroke();
    this.#label(context, "measure", selectedOptions[0].text, -8);
  }

  #drawPhones(context) {
    const [top, height] = ROWS.phones;
    const recording = this.#recording;
    const { starts, ends, labels } = recording.phones;
    this.#label(context, "phones", "Phones");
    if (!labels.length) {
      const hint = recording.timed ? "None: name a TextGrid with --textgrid" : "None: the frames' times are not known";
      context.fillText(hint, LEFT + 6, top + height / 2);
    }
    const x = (time) => {
      const frame = recording.frameAt(time);
      return clamp(this.#x(frame + 0.5 + (time - recording.times[frame]) * recording.fps), LEFT, LEFT + this.#width);
    };
    context.textAlign = "center";
    for (let i = Math.max(0, lastUpTo(starts, recording.times[this.first])); i < starts.length; i++) {
      const [left, right] = [x(starts[i]), x(ends[i])];
      if (left >= LEFT + this.#width) break;
      if (!labels[i]) continue;
      context.fillStyle = colour("line");
      context.fillRect(left, top, Math.max(right - left - 1, 1), height);
      context.fillStyle = colour("text");
      if (right - left > 7) context.fillText(labels[i], (left + right) / 2, top + height / 2, right - left - 2);
    }
    context.textAlign = "left";
  }

  #drawStrip(context) {
    const [top, height] = ROWS.whole;
    const { length, version } = this.#recording;
    const columns = Math.min(length, Math.ceil(this.#width / 2));
    if (this.#stripOf !== `${version} ${columns}`) {
      this.#stripOf = `${version} ${columns}`;
      const strip = Object.assign(this.#strip, { width: columns, height: 1 }).getContext("2d");
      const worst = new Uint8Array(columns);
      for (let frame = 0; frame < length; frame++) {
        const column = Math.floor((frame * columns) / length);
        worst[column] = Math.max(worst[column], KINDS.indexOf(this.#recording.kindOf(frame)));
      }
      worst.forEach((kind, column) => {
        strip.fillStyle = colour(kind ? KINDS[kind] : "line");
        strip.fillRect(column, 0, 1, 1);
      });
    }
    context.imageSmoothingEnabled = false;
    context.drawImage(this.#strip, LEFT, top, this.#width, height);
    Object.assign(context, { strokeStyle: "white", lineWidth: 1 });
    const perFrame = this.#width / length;
    context.strokeRect(LEFT + this.first * perFrame, top - 1.5, Math.max(2, this.span * perFrame), height + 3);
    this.#label(context, "whole", "All frames");
  }
}
