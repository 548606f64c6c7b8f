// The clock. With sound, the sound is the clock and pictures follow it; without, the wall clock is.

import { $, tell } from "./dom.js";

export class Player {
  playing = false;
  #speed = 1;
  #sound = $("sound");
  #audible = false;
  #recording;
  #from; // {time, wall}: where the wall clock last took over

  constructor() {
    this.#sound.onerror = () => this.#audible && this.#fallSilent();
  }

  open(recording) {
    this.pause();
    this.#recording = recording;
    this.#audible = false;
    this.#sound.removeAttribute("src");
    this.#sound.load();
  }

  /** Fetch the sound's beginning, once the first picture no longer has to compete with it. */
  prepare() {
    if (!this.#recording.sound || (this.#audible && !this.#sound.error)) return;
    this.#sound.src = this.#recording.url("sound");
    this.#audible = true;
  }

  play(frame) {
    this.prepare();
    this.playing = true;
    this.seek(frame);
    if (!this.#audible) return;
    this.#sound.playbackRate = this.#speed;
    this.#sound.play().catch((error) => error.name !== "AbortError" && this.#fallSilent());
  }

  pause() {
    this.playing = false;
    this.#sound.pause();
  }

  seek(frame) {
    this.#from = { time: this.#recording.times[frame], wall: performance.now() };
    if (this.#audible) this.#sound.currentTime = this.#from.time;
  }

  setSpeed(speed) {
    if (this.playing) this.#from = { time: this.time, wall: performance.now() };
    this.#sound.playbackRate = this.#speed = speed;
  }

  get time() {
    if (this.#audible) return this.#sound.currentTime;
    return this.#from.time + ((performance.now() - this.#from.wall) / 1000) * this.#speed;
  }

  get ended() {
    return this.#audible ? this.#sound.ended : this.time >= this.#recording.times.at(-1) + 1 / this.#recording.fps;
  }

  #fallSilent() {
    if (this.playing) {
      this.#from = { time: Math.max(this.time, this.#from.time), wall: performance.now() };
      tell("The sound could not be played, so the picture goes on without it.");
    }
    this.#audible = false;
  }
}
