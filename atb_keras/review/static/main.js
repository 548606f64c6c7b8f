// Ties the keys and controls to the commands, and opens the first recording.

import { ALWAYS, commands, keyName } from "./commands.js";
import { Desk } from "./desk.js";
import { $, element, tell } from "./dom.js";

const desk = new Desk();
const table = commands(desk);

async function run(name) {
  if (!ALWAYS.includes(name) && !(desk.recording && $("problem").hidden)) return;
  try {
    await table[name][2]();
  } catch (error) {
    if (error.status === undefined) throw error;
    tell(error.message);
  }
  desk.redraw();
}

for (const button of document.querySelectorAll("[data-command]")) {
  const [key, help] = table[button.dataset.command];
  button.title = help;
  if (key) button.append(element("kbd", key));
  button.onclick = () => run(button.dataset.command);
}

for (const [key, help] of Object.values(table)) {
  if (!key) continue;
  $("keys").appendChild(element("dt", "")).append(element("kbd", key));
  $("keys").append(element("dd", help));
}

addEventListener("keydown", (event) => {
  const key = keyName(event);
  const name = Object.keys(table).find((command) => table[command][0] === key);
  const adjusting = event.target.matches("input[type=range], select") && ["←", "→", "Home", "End"].includes(key);
  if (!name || adjusting || event.target === $("frame") || ($("help").open && name !== "help")) return;
  event.preventDefault();
  run(name);
});

// A control that was used with the mouse gives the keys back, or Space and the arrows would go on working it.
addEventListener("click", (event) => event.detail && event.target.closest("button, input[type=range]")?.blur());
const onChange = (id, handle) =>
  $(id).addEventListener("change", () => {
    handle($(id).value);
    $(id).blur();
    desk.redraw();
  });
onChange("recordings", (key) => desk.open(key));
onChange("speed", (speed) => desk.player.setSpeed(Number(speed)));
onChange("frame", (frame) => desk.goTo(frame === "" ? desk.frame : Math.round(Number(frame))));
onChange("measure", () => {});
$("brightness").oninput = $("contrast").oninput = () => desk.redraw();

desk.start().catch((error) => desk.fail(error));
