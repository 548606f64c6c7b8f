// The decisions that a person can take about a frame, and taking them back.

import { ask } from "./api.js";
import { tell } from "./dom.js";
import { ACCEPTED, CORRECTED, NO_DECISION, PREDICTED, UNUSABLE } from "./recording.js";
import { completed, editable, isWhole, reposed } from "./shapes.js";

const NO_CONTOURS = "This frame lacks contours. Start from a template (T) or from the previous frame (C).";
// How far back to look for a frame to copy.
const COPY_REACH = 50;

/** Edits one recording. Every frame handed to it has been loaded. */
export class Editor {
  #recording;
  #saver;

  constructor(recording, saver) {
    [this.#recording, this.#saver] = [recording, saver];
  }

  correct(frame, shape) {
    this.#decide(frame, { status: CORRECTED, shape: editable(shape) });
  }

  accept(frame) {
    const recording = this.#recording;
    const shape = editable(recording.shape(frame));
    if (!isWhole(shape)) return tell(NO_CONTOURS);
    if ([ACCEPTED, CORRECTED].includes(recording.statusOf(frame))) return tell("This frame already counts as right.");
    const untouched = JSON.stringify(shape) === JSON.stringify(editable(recording.modelShape(frame)));
    this.#decide(frame, { status: untouched ? ACCEPTED : CORRECTED, shape });
  }

  markUnusable(frame) {
    if (this.#recording.statusOf(frame) === UNUSABLE)
      return tell("To use this frame again, accept (A) or revert (R) it.");
    this.#decide(frame, { status: UNUSABLE, shape: editable(this.#recording.shape(frame)) });
  }

  revert(frame) {
    if (this.#recording.decision(frame).status === PREDICTED) return tell("This frame is as the model left it.");
    this.#decide(frame, NO_DECISION);
    tell("Reverted to the model's contours. Ctrl+Z brings your version back.");
  }

  repose(frame, change) {
    const shape = this.#recording.shape(frame);
    if (!isWhole(shape)) return tell(NO_CONTOURS);
    this.correct(frame, reposed(shape, change, this.#recording.aspect));
  }

  async copyPrevious(frame) {
    const recording = this.#recording;
    for (let other = frame - 1; other >= Math.max(0, frame - COPY_REACH); other--) {
      await recording.load(other);
      if (recording.statusOf(other) === UNUSABLE || !isWhole(recording.shape(other))) continue;
      this.correct(frame, recording.shape(other));
      return tell(`Copied from frame ${other}. Ctrl+Z takes it back.`);
    }
    tell("No frame shortly before this one has contours. Start from a template (T).");
  }

  async useTemplate(frame) {
    const recording = this.#recording;
    const template = await ask(recording.url(`templates/${frame}`));
    this.correct(frame, completed(recording.shape(frame), template.shape, recording.aspect));
    const source = template.frame === null ? "a plain sketch" : `frame ${template.frame}`;
    tell(`Started from ${source}. It counts as your correction, so fit it to the picture or undo.`);
  }

  /** Take back the last decision, and return its frame. */
  undo() {
    return this.#replay(this.#recording.done, this.#recording.undone, "before");
  }

  redo() {
    return this.#replay(this.#recording.undone, this.#recording.done, "after");
  }

  #replay(from, to, side) {
    const step = from.pop();
    if (!step) return undefined;
    to.push(step);
    this.#saver.save(this.#recording, step.frame, step[side]);
    return step.frame;
  }

  #decide(frame, after) {
    const { status, shape } = this.#recording.decision(frame);
    this.#recording.done.push({ frame, before: { status, shape: shape && editable(shape) }, after });
    this.#recording.undone = [];
    this.#saver.save(this.#recording, frame, after);
  }
}
