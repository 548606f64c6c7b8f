// The words and buttons round the picture.

import { $, colour, element, write } from "./dom.js";
import { PREDICTED } from "./recording.js";
import { isWhole, LANDMARKS } from "./shapes.js";

const KINDS = ["doubtful", "accepted", "corrected", "unusable"];
const button = (command) => document.querySelector(`[data-command="${command}"]`);

export function showRecordings({ shelf, key }) {
  const label = ({ name, doubtful }) => (doubtful && shelf.length > 1 ? `${name} (${doubtful} doubtful)` : name);
  $("recordings").replaceChildren(...shelf.map((entry) => element("option", label(entry), { value: entry.key })));
  $("recordings").value = key;
  const index = $("recordings").selectedIndex;
  document.title = `${shelf[index].name} · atb review`;
  button("previousRecording").hidden = button("nextRecording").hidden = shelf.length === 1;
  button("previousRecording").disabled = index === 0;
  button("nextRecording").disabled = index === shelf.length - 1;
}

export function showNotes(notes) {
  write("notes", notes.join("\n"));
  $("notes").hidden = !notes.length;
}

let remembering;

/** Describe the frame that is on the screen. */
export function showFrame({ recording, frame, player, stage, key }, shape) {
  const kind = recording.kindOf(frame);
  write("badge", `Frame ${frame} · ${describe(kind, recording.confidence[frame], shape)}`);
  $("badge").style.color = colour(kind === "predicted" ? "text" : kind);
  Object.assign($("picture").dataset, { frame, kind });
  if (document.activeElement !== $("frame")) $("frame").value = frame;
  const time = recording.timed ? `${recording.times[frame].toFixed(3)} s` : "time unknown";
  write("clock", `/ ${recording.length - 1} · ${time}${recording.sound ? "" : " · no sound"}`);
  write("phone", recording.phoneAt(frame));
  $("play").firstChild.data = player.playing ? "Pause" : "Play";
  button("revert").disabled = recording.decision(frame).status === PREDICTED;
  for (const [name, on] of Object.entries(stage.shows)) button(name).setAttribute("aria-pressed", on);
  // A reload comes back to this frame. Browsers refuse to change the address many times a second.
  clearTimeout(remembering);
  remembering = setTimeout(() => history.replaceState(null, "", `#recording=${key}&frame=${frame}`), 150);
}

function describe(kind, confidence, shape) {
  if (kind === "unusable") return "unusable: left empty in every table";
  if (!isWhole(shape)) return "no contours: press T for a template, or X if it is unusable";
  const missing = LANDMARKS.filter((_, i) => !shape.landmarks[i]);
  const lack = missing.length ? ` · press T to add ${missing.join(", ")}` : "";
  if (kind === "accepted" || kind === "corrected") return kind + lack;
  const sure = Number.isFinite(confidence) ? `, confidence ${confidence.toFixed(2)}` : "";
  return `${kind === "doubtful" ? kind : "the model's contours"}${sure}${lack}`;
}

let counted = {};

/** Show how far the review of this recording has come. */
export function showReview(desk) {
  const { recording } = desk;
  button("undo").disabled = !recording.done.length;
  button("redo").disabled = !recording.undone.length;
  if (counted.recording === recording && counted.version === recording.version) return;
  counted = { recording, version: recording.version };

  const counts = { predicted: 0, ...Object.fromEntries(KINDS.map((kind) => [kind, 0])) };
  for (let frame = 0; frame < recording.length; frame++) counts[recording.kindOf(frame)]++;
  $("tally").replaceChildren();
  for (const kind of KINDS) {
    const swatch = element("span", " ■ ");
    swatch.style.color = colour(kind);
    $("tally").append(swatch, `${counts[kind]} ${kind}\u2002`);
  }
  const entry = desk.shelf.find(({ key }) => key === recording.key);
  if (entry.doubtful !== counts.doubtful) {
    entry.doubtful = counts.doubtful;
    showRecordings(desk);
  }

  const chips = (recording.suggestions ?? []).map((frame) =>
    element("button", frame, {
      className: recording.statusOf(frame) === PREDICTED ? "" : "done",
      title: `Go to frame ${frame}`,
      onclick: () => {
        desk.player.pause();
        desk.goTo(frame);
      },
    }),
  );
  const none = recording.suggestions ? "Every frame has been reviewed." : "Comparing frames…";
  $("suggestions").replaceChildren(...(chips.length ? chips : [none]));
}
