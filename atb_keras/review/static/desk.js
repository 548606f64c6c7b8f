// The page's state: which recording and frame are open, and keeping the screen in line with them.

import { ask } from "./api.js";
import { $, clamp, tell } from "./dom.js";
import { Editor } from "./editor.js";
import { showFrame, showNotes, showRecordings, showReview } from "./panels.js";
import { Player } from "./player.js";
import { PREDICTED, Recording, UNUSABLE } from "./recording.js";
import { Saver } from "./saving.js";
import { Stage } from "./stage.js";
import { Timeline } from "./timeline.js";
import { Tools } from "./tools.js";

const POLL_MS = 2000;
// Measures wait until the user has stayed this long, so that they never hold up a jump.
const SETTLE_MS = 300;
const REPLACED = 412;

export class Desk {
  /** Every recording: {key, name, doubtful}. */
  shelf = [];
  key = null;
  recording = null;
  editor = null;
  /** The frame asked for, and the one on the screen. */
  frame = 0;
  shown = null;
  player = new Player();
  stage = new Stage();
  tools = new Tools(this, this.stage);
  timeline = new Timeline(this);
  #saver = new Saver(() => this.redraw());
  #opened = new Map();
  #drawing = false;
  #loading = false;
  #measuring = false;
  #movedAt = 0;

  async start() {
    const wanted = new URLSearchParams(location.hash.slice(1));
    this.shelf = await ask("recordings");
    const known = this.shelf.find(({ key }) => key === wanted.get("recording"));
    new ResizeObserver(() => this.redraw()).observe($("stage"));
    await this.open((known ?? this.shelf[0]).key, (known && Math.trunc(wanted.get("frame"))) || 0);
    setInterval(() => this.#poll(), POLL_MS);
    setInterval(() => this.#loadMeasures(), SETTLE_MS / 2);
    // Left-over work must not wait until its recording happens to be chosen.
    const unfinished = this.#saver.unfinished();
    for (const { key, name } of this.shelf.filter(({ key }) => key !== this.key && unfinished.has(key)))
      await this.#fetch(key).catch((error) => tell(`Your changes to ${name} cannot be saved yet. ${error.message}`));
    const doubts = await ask("doubts");
    for (const entry of this.shelf) entry.doubtful ??= doubts[entry.key];
    showRecordings(this);
  }

  async open(key, frame = 0) {
    this.player.pause();
    this.tools.cancel();
    this.recording?.forgetPictures();
    Object.assign(this, { key, recording: null, shown: null, frame });
    showRecordings(this);
    try {
      const recording = await this.#fetch(key);
      if (key !== this.key) return;
      this.recording = recording;
      this.editor = new Editor(recording, this.#saver);
      for (const part of [this.player, this.stage, this.timeline]) part.open(recording);
      showNotes(recording.notes);
      this.goTo(frame);
      await recording.load(this.frame);
      if (recording === this.recording) this.#loadExtras(recording);
    } catch (error) {
      if (key === this.key) this.fail(error);
    }
  }

  /** Return a recording as it now stands, and go on saving whatever was left unsaved in it. */
  async #fetch(key) {
    const facts = await ask(`recordings/${key}`);
    if (this.#opened.get(key)?.edition === facts.edition) this.#opened.get(key).catchUp(facts.changes);
    else this.#opened.set(key, new Recording(key, this.shelf.find((entry) => entry.key === key).name, facts));
    this.#saver.resume(this.#opened.get(key));
    return this.#opened.get(key);
  }

  goTo(frame) {
    if (!this.recording) return;
    this.tools.cancel();
    this.frame = clamp(frame, 0, this.recording.length - 1);
    this.#movedAt = performance.now();
    if (this.player.playing) this.player.seek(this.frame);
    this.#load();
    this.redraw();
  }

  togglePlay() {
    if (this.player.playing) return this.player.pause();
    this.goTo(this.frame === this.recording.length - 1 ? 0 : this.frame);
    this.player.play(this.frame);
  }

  async suggest() {
    const { recording } = this;
    recording.suggestions = await ask(recording.url("suggestions"));
    recording.version++;
    this.redraw();
  }

  /** Cover the picture with why it cannot be shown; or open the recording again, if it was only replaced. */
  fail(error) {
    if (error.status === REPLACED) {
      tell("The result has changed on disk, and was opened again. Your corrections are kept.");
      return this.open(this.key, this.frame);
    }
    this.player.pause();
    this.tools.cancel();
    this.recording?.forgetPictures();
    this.shown = null;
    Object.assign($("problem"), { textContent: error.message, hidden: false });
  }

  redraw() {
    if (this.#drawing) return;
    this.#drawing = true;
    requestAnimationFrame(() => {
      this.#drawing = false;
      if (this.recording) this.#draw();
    });
  }

  #draw() {
    const { recording, player, tools } = this;
    if (player.playing) {
      this.frame = player.ended ? recording.length - 1 : recording.frameAt(player.time);
      if (player.ended) player.pause();
      this.redraw();
    }
    const { frame } = this;
    if (recording.has(frame)) {
      if (this.shown === null) $("problem").hidden = true;
      this.shown = frame;
      const shape = tools.gesture?.shape ?? recording.shape(frame);
      const changed = tools.gesture?.shape || recording.decision(frame).status !== PREDICTED;
      this.stage.draw({
        id: frame,
        pixels: recording.pixels(frame),
        shape,
        original: changed && recording.modelShape(frame),
        unusable: recording.statusOf(frame) === UNUSABLE,
        lit: tools.lit,
        stroke: tools.gesture?.stroke,
      });
      showFrame(this, shape);
      if (player.playing || performance.now() - this.#movedAt > SETTLE_MS) recording.loadAhead(frame);
    } else if ($("problem").hidden) this.#load();
    this.timeline.draw(frame);
    showReview(this);
  }

  /** Fetch the frame asked for. One request at a time, so that scrubbing builds up no queue. */
  async #load() {
    if (this.#loading) return;
    this.#loading = true;
    while (this.recording && !this.recording.has(this.frame)) {
      const { recording } = this;
      const error = await recording.load(this.frame).catch((refusal) => refusal);
      if (error && recording === this.recording) {
        this.fail(error);
        break;
      }
      this.redraw();
    }
    this.#loading = false;
  }

  async #loadExtras(recording) {
    const note = (error) => recording === this.recording && showNotes([...recording.notes, error.message]);
    this.player.prepare();
    if (recording.timed) await ask(recording.url("phones")).then((phones) => (recording.phones = phones), note);
    this.redraw();
    if (recording === this.recording && !recording.suggestions) await this.suggest().catch(note);
  }

  async #loadMeasures() {
    const { recording, timeline } = this;
    if (this.#measuring || this.shown === null || performance.now() - this.#movedAt < SETTLE_MS) return;
    this.#measuring = true;
    recording.loadAhead(this.frame);
    const last = Math.min(recording.length, timeline.first + timeline.span * (this.player.playing ? 2 : 1)) - 1;
    const failed = (error) => error.status && error.status !== REPLACED && tell(`No measures: ${error.message}`);
    if (await recording.loadMeasures(timeline.first, last).catch(failed)) this.redraw();
    this.#measuring = false;
  }

  /** Learn of other tabs' decisions and of replaced files, and recover once the server is back. */
  async #poll() {
    const { recording } = this;
    if (document.hidden) return;
    if (!$("problem").hidden) return recording ? this.#load() : this.open(this.key, this.frame);
    if (!recording) return;
    try {
      const changes = await recording.askForChanges();
      if (!this.tools.gesture) recording.catchUp(changes); // or the drag would pass for an edit of the newer version
      if (changes.length) this.redraw();
    } catch (error) {
      if (error.status && recording === this.recording) this.fail(error);
    }
  }
}
