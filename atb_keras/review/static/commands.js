// Everything that a key or a button does. The buttons' key caps and the help are made from this one table.

import { $, tell } from "./dom.js";
import { PREDICTED } from "./recording.js";

/** Return the commands by name: [key, what the help says, action]. Those of `ALWAYS` work with no recording open. */
export function commands(desk) {
  const { player, stage, tools } = desk;
  const jump = (frame) => {
    player.pause();
    if (frame !== undefined) desk.goTo(frame);
  };
  const step = (frames) => () => jump(desk.frame + frames);
  const toggle = (name) => () => (stage.shows[name] = !stage.shows[name]);
  const neighbour = (offset) => () => {
    const entry = desk.shelf[$("recordings").selectedIndex + offset];
    return entry && desk.open(entry.key);
  };
  const edit = (method, change) => async () => {
    const { recording, editor, frame } = desk;
    player.pause();
    tools.cancel();
    if (!recording.has(frame)) await recording.load(frame);
    await editor[method](frame, change);
  };
  const choose = (select, offset) => () => {
    select.selectedIndex = (select.selectedIndex + offset) % select.length;
    select.dispatchEvent(new Event("change"));
  };
  const reach = (steps) => () => {
    $("reach").stepUp(steps);
    tools.cancel();
  };

  const doubtful = (direction) => () => {
    const { recording, frame } = desk;
    for (let away = 1; away <= recording.length; away++) {
      const other = (frame + direction * away + recording.length) % recording.length;
      if (recording.kindOf(other) !== "doubtful") continue;
      if (other === frame) tell("This is the only doubtful frame left.");
      else if (direction * (other - frame) < 0)
        tell(`Went round to the ${direction > 0 ? "first" : "last"} doubtful frame.`);
      return jump(other);
    }
    tell("No doubtful frame is left in this recording.");
  };

  const nextSuggestion = async () => {
    const { recording } = desk;
    const waiting = (frame) => recording.statusOf(frame) === PREDICTED;
    if (!recording.suggestions?.some(waiting)) await desk.suggest();
    const after = recording.suggestions.indexOf(desk.frame) + 1;
    if (recording === desk.recording)
      jump([...recording.suggestions.slice(after), ...recording.suggestions].find(waiting));
  };

  return {
    play: ["Space", "Play or pause", () => desk.togglePlay()],
    speed: ["S", "Change the speed", choose($("speed"), 1)],
    back: ["←", "One frame back", step(-1)],
    forward: ["→", "One frame on", step(1)],
    farBack: ["Shift+←", "Ten frames back", step(-10)],
    farForward: ["Shift+→", "Ten frames on", step(10)],
    start: ["Home", "First frame", () => jump(0)],
    end: ["End", "Last frame", () => jump(Infinity)],
    previousDoubtful: ["Shift+N", "Previous doubtful frame", doubtful(-1)],
    nextDoubtful: ["N", "Next doubtful frame", doubtful(1)],
    nextSuggestion: ["W", "Next frame worth correcting", nextSuggestion],
    measure: ["M", "Change the timeline's measure", choose($("measure"), 1)],
    previousRecording: ["PgUp", "Previous recording", neighbour(-1)],
    nextRecording: ["PgDn", "Next recording", neighbour(1)],
    accept: ["A", "Accept: these contours are right", edit("accept")],
    unusable: ["X", "Mark the frame unusable", edit("markUnusable")],
    copy: ["C", "Copy the previous frame's contours", edit("copyPrevious")],
    template: ["T", "Start from a template", edit("useTemplate")],
    undo: ["Ctrl+Z", "Undo", () => jump(desk.editor.undo())],
    redo: ["Ctrl+Y", "Redo", () => jump(desk.editor.redo())],
    revert: ["R", "Revert to the model's contours", edit("revert")],
    cancel: ["Esc", "Let go of a drag without changing anything", () => tools.cancel()],
    drag: ["D", "Drag a stretch or a landmark", () => tools.choose("drag")],
    redraw: ["E", "Redraw a stretch", () => tools.choose("redraw")],
    shorter: ["[", "Drag a shorter stretch", reach(-4)],
    longer: ["]", "Drag a longer stretch", reach(4)],
    place: ["V", "Move, size, turn or mirror all contours", () => tools.choose("place")],
    contours: ["H", "Hide or show the contours", toggle("contours")],
    airway: ["B", "Show the airway's two sides", toggle("airway")],
    original: ["O", "Show the model's version under a correction", toggle("original")],
    zoomOut: ["-", "Zoom out", () => stage.zoomBy(0.8)],
    zoomIn: ["+", "Zoom in", () => stage.zoomBy(1.25)],
    fit: ["F", "Fit the picture to the window", () => stage.fit()],
    help: ["?", "This help", () => ($("help").open ? $("help").close() : $("help").showModal())],
    larger: [null, "Enlarge all contours", edit("repose", { zoom: 1.05 })],
    smaller: [null, "Shrink all contours", edit("repose", { zoom: 1 / 1.05 })],
    turnLeft: [null, "Turn all contours anticlockwise", edit("repose", { turn: -5 })],
    turnRight: [null, "Turn all contours clockwise", edit("repose", { turn: 5 })],
    mirror: [null, "Mirror all contours", edit("repose", { mirror: true })],
  };
}

export const ALWAYS = ["help", "previousRecording", "nextRecording"];

const KEY_NAMES = {
  " ": "Space",
  ArrowLeft: "←",
  ArrowRight: "→",
  PageUp: "PgUp",
  PageDown: "PgDn",
  Escape: "Esc",
  "=": "+",
};

/** Return a key press as the table writes it. ⌘ counts as Ctrl. */
export function keyName({ key, ctrlKey, metaKey, altKey, shiftKey }) {
  const name = KEY_NAMES[key] ?? (key.length === 1 ? key.toUpperCase() : key);
  if (!/^[A-Z←→]$/.test(name)) return (ctrlKey || metaKey) && !altKey ? `Ctrl+${name}` : name; // AltGr is Ctrl+Alt
  const full = `${ctrlKey || metaKey ? "Ctrl+" : ""}${altKey ? "Alt+" : ""}${shiftKey ? "Shift+" : ""}${name}`;
  return full === "Ctrl+Shift+Z" ? "Ctrl+Y" : full;
}
