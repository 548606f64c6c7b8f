// Small things that every part of the page does. Users' text goes in through textContent alone.

export const $ = (id) => document.getElementById(id);

const colours = new Map();

/** Return one of the style sheet's colours. */
export function colour(name) {
  if (!colours.has(name)) colours.set(name, getComputedStyle(document.documentElement).getPropertyValue(`--${name}`));
  return colours.get(name);
}

export function element(tag, text, properties = {}) {
  return Object.assign(document.createElement(tag), { textContent: text }, properties);
}

/** Set an element's text, and leave the page's layout alone if it is the same. */
export function write(id, text) {
  if ($(id).textContent !== text) $(id).textContent = text;
}

/** Return a canvas's context, cleared, sharp on any screen, and measured in CSS pixels. */
export function cleared(canvas) {
  const [width, height] = [canvas.clientWidth, canvas.clientHeight].map((side) => Math.round(side * devicePixelRatio));
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  const context = canvas.getContext("2d");
  context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  context.clearRect(0, 0, canvas.clientWidth, canvas.clientHeight);
  return context;
}

export const clamp = (value, low, high) => Math.max(low, Math.min(high, value));

/** Return the index of the last of the sorted values that is no greater than `value`, or -1. */
export function lastUpTo(values, value) {
  let [low, high] = [0, values.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (values[middle] <= value) low = middle + 1;
    else high = middle;
  }
  return low - 1;
}

let fading;

/** Show a line over the picture for a few seconds. */
export function tell(text) {
  write("message", text);
  $("message").hidden = false;
  clearTimeout(fading);
  fading = setTimeout(() => ($("message").hidden = true), 2500 + 40 * text.length);
}
