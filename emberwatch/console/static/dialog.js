// The one dialog, in which every question is asked.

import { redraw, state } from "./api.js";
import { h, patch } from "./dom.js";

export const NOT_BLANK = ".*\\S.*";

const dialog = document.getElementById("dialog");
const holder = document.getElementById("dialog-form");
let answer = null;

/** The account's name. Without accounts it is the one that was typed, which nothing verifies. */
export const operator = () =>
  state.overview?.user?.name || localStorage.getItem("operator") || (state.overview?.demo ? "Visitor" : "");

export const field = (label, control) => h("label.field", h("span", label), control);

export const nameField = () =>
  !state.overview.user.name &&
  field("Your name", h("input", { name: "by", required: true, maxlength: 200, pattern: NOT_BLANK, value: operator() }));

/** A form's values without the spaces around them. A typed name is kept for next time. */
export function valuesOf(form) {
  const values = Object.fromEntries([...new FormData(form)].map(([name, value]) => [name, value.trim()]));
  if (values.by) localStorage.setItem("operator", values.by);
  return values;
}

/** Show a form, and give its values, or null if it is cancelled. */
export function ask(title, explanation, action, ...fields) {
  answer?.(null);
  holder.replaceChildren();
  function onsubmit(event) {
    event.preventDefault();
    finish(valuesOf(event.target));
  }
  const cancel = h("button", { type: "button", onclick: () => finish(null) }, "Cancel");
  const actions = h("div.actions", cancel, h("button.primary", action));
  const heading = h("h2", { id: "question" }, title);
  patch(holder, h("form", { onsubmit }, heading, h("p.quiet", explanation), fields, nameField(), actions));
  if (!dialog.open) dialog.showModal();
  holder.querySelector("input, select, button").focus();
  redraw();
  return new Promise((resolve) => (answer = resolve));
}

export function finish(values) {
  answer?.(values);
  answer = null;
  dialog.close();
}

dialog.onclose = () => {
  if (!dialog.open) finish(null);
  redraw();
};

/** An open dialog covers the page, so whatever calls for attention is shown in it too. */
export const showInDialog = (alerts) => patch(document.getElementById("dialog-alerts"), dialog.open && alerts());
