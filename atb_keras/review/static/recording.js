// One recording as the page knows it: blocks of frames fetched as needed, and people's decisions over the model's.
// A decision is {status, shape}; with the status PREDICTED it has no shape, and the result's own frame shows.

import { ask } from "./api.js";
import { clamp, lastUpTo } from "./dom.js";
import { BOUNDARIES, LANDMARKS, RINGS } from "./shapes.js";

export const [PREDICTED, ACCEPTED, CORRECTED, UNUSABLE] = [0, 1, 2, 3];
export const NO_DECISION = { status: PREDICTED, shape: null, revision: 0 };
const STATUS_NAMES = ["predicted", "accepted", "corrected", "unusable"];
const KEPT_BLOCKS = 120;
const ASSUMED_FPS = 25;

export class Recording {
  #blocks = new Map();
  #fetching = new Map();
  #measures = new Map();
  #seen = 0; // the newest revision that `catchUp` has dealt with
  /** By frame: the newest decision on disk. Its shape is undefined until its block is fetched. */
  saved = new Map();
  /** By frame: what was decided here and is not on disk yet. */
  unsaved = new Map();
  undone = [];
  done = [];
  phones = { starts: [], ends: [], labels: [] };
  suggestions = null;
  /** Grows whenever a frame's status may have changed. */
  version = 0;
  /** Grows whenever measures arrive. */
  measured = 0;

  constructor(key, name, facts) {
    Object.assign(this, { key, name }, facts);
    this.length = this.times.length;
    this.timed = this.times.every(Number.isFinite);
    if (!this.timed) this.times = this.times.map((_, frame) => frame / ASSUMED_FPS);
    this.fps = (this.length - 1) / (this.times.at(-1) - this.times[0]) || ASSUMED_FPS;
    this.catchUp(facts.changes);
  }

  url(path) {
    return `recordings/${this.key}/${path}?edition=${encodeURIComponent(this.edition)}`;
  }

  frameAt(time) {
    return clamp(lastUpTo(this.times, time + 1e-4), 0, this.length - 1);
  }

  phoneAt(frame) {
    const index = lastUpTo(this.phones.starts, this.times[frame]);
    return this.times[frame] < this.phones.ends[index] ? this.phones.labels[index] : "";
  }

  decision(frame) {
    return this.unsaved.get(frame) ?? this.saved.get(frame) ?? NO_DECISION;
  }

  statusOf(frame) {
    return this.decision(frame).status || this.status[frame];
  }

  /** Return the status by name, or "doubtful". */
  kindOf(frame) {
    const status = this.statusOf(frame);
    return status === PREDICTED && this.confidence[frame] < this.doubtfulBelow ? "doubtful" : STATUS_NAMES[status];
  }

  has(frame) {
    return this.#blocks.has(this.#blockOf(frame)) && this.decision(frame).shape !== undefined;
  }

  /** Fetch what is needed to show a frame. */
  async load(frame) {
    const index = this.#blockOf(frame);
    while (!this.has(frame)) {
      if (!this.#fetching.has(index)) {
        this.#fetching.set(
          index,
          this.#fetch(index).finally(() => this.#fetching.delete(index)),
        );
      }
      await this.#fetching.get(index);
    }
  }

  /** Fetch the first block that is missing in the next second or so. One at a time, the server need not seek. */
  loadAhead(frame) {
    const last = Math.min(this.length - 1, frame + Math.max(this.fps, 2 * this.blockFrames));
    for (let ahead = frame; ahead <= last && !this.#fetching.size; ahead += this.blockFrames) {
      if (!this.has(ahead)) this.load(ahead).catch(() => {}); // it is reported if that frame is ever shown
    }
  }

  forgetPictures() {
    this.#blocks.clear();
  }

  pixels(frame) {
    const count = this.size[0] * this.size[1];
    const start = (frame % this.blockFrames) * count;
    return this.#blocks.get(this.#blockOf(frame)).pixels.subarray(start, start + count);
  }

  shape(frame) {
    return this.decision(frame).shape ?? this.modelShape(frame);
  }

  modelShape(frame) {
    const block = this.#blocks.get(this.#blockOf(frame));
    const row = frame % this.blockFrames;
    const shape = {};
    for (const name of [...RINGS, ...BOUNDARIES]) {
      const [values, offsets] = [block[name], block[`${name}Offsets`]];
      shape[name] = [];
      for (let i = 3 * offsets[row]; i < 3 * offsets[row + 1]; i += 3) {
        shape[name].push([values[i], values[i + 1], values[i + 2]]);
      }
    }
    shape.landmarks = LANDMARKS.map((_, i) => {
      const at = 2 * (row * LANDMARKS.length + i);
      const mark = [block.landmarks[at], block.landmarks[at + 1]];
      return mark.every(Number.isFinite) ? mark : null;
    });
    return shape;
  }

  /** Take in a decision that is on disk. One made elsewhere ends this page's right to undo in that frame. */
  learn(decision, elsewhere) {
    const { frame, revision } = decision;
    const known = this.saved.get(frame) ?? NO_DECISION;
    if (revision < known.revision) return;
    if (revision > known.revision) {
      this.version++;
      const stale = this.#measures.get(Math.floor(frame / this.measureFrames));
      if (stale) stale.stale = true;
      if (elsewhere && !this.unsaved.has(frame)) this.forgetHistory(frame);
    }
    if (revision > known.revision || known.shape === undefined) this.saved.set(frame, decision);
  }

  /** Take the server's word for a frame, even if it is older: the corrections file may have been replaced. */
  overrule(decision) {
    this.learn(decision, true);
    this.saved.set(decision.frame, decision);
  }

  forgetHistory(frame) {
    this.done = this.done.filter((step) => step.frame !== frame);
    this.undone = this.undone.filter((step) => step.frame !== frame);
  }

  askForChanges() {
    return ask(this.url(`changes/${this.#seen}`));
  }

  catchUp(changes) {
    for (const [frame, revision, status] of changes) {
      this.#seen = Math.max(this.#seen, revision);
      this.learn({ frame, revision, status, shape: status === PREDICTED ? null : undefined }, true);
    }
  }

  /** Return a measure's value in a frame, or NaN while it is not known. */
  measure(name, frame) {
    return this.#measures.get(Math.floor(frame / this.measureFrames))?.[name]?.[frame % this.measureFrames] ?? NaN;
  }

  /** Fetch one missing block of measures for these frames, and tell whether there was one. */
  async loadMeasures(first, last) {
    for (let index = Math.floor(first / this.measureFrames); index * this.measureFrames <= last; index++) {
      const known = this.#measures.get(index);
      if (known && !known.stale) continue;
      const version = this.version;
      this.#measures.set(index, { ...known, stale: false }); // a block that fails is not asked for again and again
      const block = await ask(this.url(`measures/${index}`));
      this.#measures.set(index, { ...block, stale: version !== this.version });
      this.unit = block.unit;
      this.measured++;
      return true;
    }
    return false;
  }

  #blockOf(frame) {
    return Math.floor(frame / this.blockFrames);
  }

  async #fetch(index) {
    const awaited = [...this.saved.values()].filter((each) => this.#blockOf(each.frame) === index);
    const block = await ask(this.url(`blocks/${index}`));
    block.decisions.forEach((decision) => this.learn(decision, true));
    for (const each of awaited) {
      // Still without a shape: the corrections file was removed or replaced by an older one.
      if (each.shape === undefined && this.saved.get(each.frame) === each) this.saved.delete(each.frame);
    }
    this.#blocks.delete(index);
    this.#blocks.set(index, block);
    if (this.#blocks.size > KEPT_BLOCKS) this.#blocks.delete(this.#blocks.keys().next().value);
  }
}
