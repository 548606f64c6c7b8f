// Getting decisions onto the disk, and saying truthfully whether they are there.
// Until the server confirms one, it is also kept in the browser's storage, so it outlives this tab.

import { ask } from "./api.js";
import { $, write } from "./dom.js";
import { NO_DECISION } from "./recording.js";

const RETRY_MS = 1500;
const SLOW_MS = 5000;
const CONFLICT = 409;
const STORED = "atb-unsaved";

export class Saver {
  /** By storage key: {recording, frame, status, shape, base}, with `error` or `theirs` after a failed attempt. */
  #waiting = new Map();
  #busy = false;
  #everSaved = false;
  #onChange;

  constructor(onChange) {
    this.#onChange = onChange;
    setInterval(() => this.#send(), RETRY_MS);
    addEventListener("beforeunload", (event) => this.#waiting.size && event.preventDefault());
    $("keep-mine").onclick = () => this.#keepMine();
    $("discard").onclick = () => this.#discard();
  }

  /** Put a decision in force on the page, and save it. */
  save(recording, frame, { status, shape }) {
    const earlier = recording.unsaved.get(frame);
    const base = earlier?.base ?? (recording.saved.get(frame) ?? NO_DECISION).revision;
    this.#wait({ recording, frame, status, shape, base, error: earlier?.error });
  }

  /** Return the keys of the recordings in which any page left something unsaved. */
  unfinished() {
    return new Set(stored().map(([key]) => key.split(" ")[1]));
  }

  /** Take over what this or an earlier page could not save of a recording. */
  resume(recording) {
    const prefix = storageKey({ recording, frame: "" });
    const ours = ([key]) => key.startsWith(prefix);
    const left = stored().filter(ours);
    for (const edit of new Map([...left, ...[...this.#waiting].filter(ours)]).values())
      this.#wait({ ...edit, recording });
  }

  #wait(edit) {
    this.#waiting.set(storageKey(edit), edit);
    edit.recording.unsaved.set(edit.frame, edit);
    edit.recording.version++;
    store(edit);
    this.#show();
    this.#send();
  }

  #release(edit) {
    this.#waiting.delete(storageKey(edit));
    edit.recording.unsaved.delete(edit.frame);
    edit.recording.version++;
    withStorage((storage) => storage.removeItem(storageKey(edit)));
  }

  async #send() {
    if (this.#busy) return;
    this.#busy = true;
    const tried = new Set();
    const next = () => [...this.#waiting.values()].find((edit) => !tried.has(edit) && !edit.theirs);
    for (let edit = next(); edit; edit = next()) {
      tried.add(edit);
      await this.#attempt(edit);
      this.#show();
    }
    this.#busy = false;
  }

  async #attempt(edit) {
    const { recording, frame, status, shape, base } = edit;
    const newest = () => this.#waiting.get(storageKey(edit)) ?? edit; // the frame may be edited again meanwhile
    const slow = setTimeout(() => {
      newest().error ??= "The server is slow to answer.";
      this.#show();
    }, SLOW_MS);
    try {
      const saved = await ask(`recordings/${recording.key}/frames/${frame}`, {
        method: "PUT",
        headers: { "Content-Type": "application/json" },
        body: JSON.stringify({ video: recording.video, base, status, shape }),
      });
      newest().recording.learn(saved, false);
      if (newest() === edit) this.#release(edit);
      else store(Object.assign(newest(), { base: saved.revision, error: undefined }));
      this.#everSaved = true;
    } catch (error) {
      if (error.status === CONFLICT) {
        newest().theirs = JSON.parse(error.message);
        newest().recording.overrule(newest().theirs);
      } else newest().error = error.message;
    }
    clearTimeout(slow);
  }

  #trouble() {
    const edits = [...this.#waiting.values()];
    return edits.find((edit) => edit.theirs) ?? edits.find((edit) => edit.error);
  }

  #keepMine() {
    const edit = this.#trouble();
    this.#wait({ ...edit, base: edit.theirs.revision, theirs: undefined, error: undefined });
  }

  #discard() {
    const edit = this.#trouble();
    if (!edit.theirs && !confirm(`Throw away your change to frame ${edit.frame}?`)) return;
    this.#release(edit);
    edit.recording.forgetHistory(edit.frame);
    this.#show();
  }

  #show() {
    const edit = this.#trouble();
    const state = edit ? "failed" : this.#waiting.size ? "saving" : this.#everSaved ? "saved" : "idle";
    $("saving").dataset.state = state;
    write("saving", { failed: "NOT SAVED", saving: "Saving…", saved: "✓ Saved", idle: "" }[state]);
    $("alarm").hidden = !edit;
    if (edit) {
      const others = this.#waiting.size > 1 ? ` and ${this.#waiting.size - 1} more` : "";
      const cause = edit.theirs
        ? "It was changed in another tab or by someone else in the meantime. Which version shall count?"
        : `${edit.error.replace(/\.?$/, ".")} This page keeps your work and goes on trying.`;
      write("alarm-text", `NOT SAVED: frame ${edit.frame} of ${edit.recording.name}${others}. ${cause}`);
      write("discard", edit.theirs ? "Use the other" : "Discard");
      $("keep-mine").hidden = !edit.theirs;
    }
    this.#onChange();
  }
}

function storageKey({ recording, frame }) {
  return `${STORED} ${recording.key} ${recording.video} frame ${frame}`;
}

/** Return [storage key, edit] for all that the browser keeps. */
function stored() {
  const entries = withStorage((storage) => Object.entries(storage)) ?? [];
  return entries.filter(([key]) => key.startsWith(STORED)).map(([key, text]) => [key, JSON.parse(text)]);
}

function store(edit) {
  const { frame, status, shape, base } = edit;
  withStorage((storage) => storage.setItem(storageKey(edit), JSON.stringify({ frame, status, shape, base })));
}

/** The browser's storage is a second safeguard, and may be full or switched off. */
function withStorage(use) {
  try {
    return use(localStorage);
  } catch {
    return undefined;
  }
}
