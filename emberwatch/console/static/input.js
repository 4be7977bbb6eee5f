// A page that changes by itself must not turn a press meant for one thing into a press on another, or lose the focus.

import { redraw } from "./api.js";

const SETTLE_MS = 700;
const NEAR_PX = 16;

let lastPress = null;

// The second half of a double click lands on whatever the first half has brought there.
addEventListener(
  "click",
  (event) => {
    const control = event.target.closest("button, a, summary");
    if (!control || !event.detail) return; // a key, or a script
    const { clientX: x, clientY: y, timeStamp: at } = event;
    const last = lastPress;
    const again = last && at - last.at < SETTLE_MS && Math.hypot(x - last.x, y - last.y) < NEAR_PX;
    if (again && (control !== last.control || control.textContent !== last.label)) {
      event.preventDefault();
      event.stopPropagation();
    } else lastPress = { control, label: control.textContent, x, y, at };
  },
  { capture: true },
);

addEventListener(
  "keydown",
  (event) => {
    if (event.repeat && event.key === "Enter") event.preventDefault();
  },
  { capture: true },
);

const occupants = new Map();

/** False for a moment after `key` has taken a place from another: a hand may be on its way to the one before. */
export function settled(place, key) {
  const before = occupants.get(place);
  const now = performance.now();
  if (before?.key !== key) {
    const displaced = before && now - before.seenAt < 2000;
    occupants.set(place, { key, settledAt: displaced ? now + SETTLE_MS : now });
    if (displaced) setTimeout(redraw, SETTLE_MS + 10);
  }
  return now >= Object.assign(occupants.get(place), { seenAt: now }).settledAt;
}

let focusPath = [];

addEventListener("pointerdown", ({ target }) => target.closest("dialog") || (focusPath = []));
addEventListener("focusin", (event) => {
  if (!event.target.closest?.("dialog")) focusPath = event.composedPath();
});

/** If the focused control has gone, focus what held it. Never the next button, which a second Enter would press. */
export function keepFocus() {
  if (document.activeElement !== document.body || document.querySelector("dialog[open]")) return;
  const holder = focusPath.find((node) => node instanceof Element && node.isConnected);
  if (holder && holder.tabIndex < 0) holder.tabIndex = -1;
  holder?.focus({ preventScroll: true });
}

/** Attributes that let keys step along a chart. `choose` is given a place, or nothing for the present. */
export function stepping(label, said, place, length, choose) {
  const targets = { ArrowLeft: place - 1, ArrowRight: place + 1, PageUp: place - 10, PageDown: place + 10 };
  Object.assign(targets, { Home: 0, End: length - 1 });
  return {
    tabindex: 0,
    role: "slider",
    "aria-label": label,
    "aria-valuemax": length - 1,
    "aria-valuenow": place,
    "aria-valuetext": said,
    onkeydown(event) {
      if (event.key === "Escape") choose();
      if (!(event.key in targets)) return;
      event.preventDefault();
      choose(Math.min(length - 1, Math.max(0, targets[event.key])));
    },
    onpointerleave: ({ pointerType }) => void (pointerType === "mouse" && choose()), // a finger always leaves
    onblur: () => setTimeout(choose),
  };
}
