// What an operator can do. Nothing is shown as done until the workers' notice says so.

import { get, post, redraw, state } from "./api.js";
import { h, patch } from "./dom.js";
import { VERDICTS, named } from "./words.js";

const PATIENCE_MS = 8000;
const SHOWN_MS = 5000;
const HOURS = { 0.5: "30 minutes", 1: "1 hour", 2: "2 hours", 4: "4 hours", 8: "8 hours", 24: "24 hours" };
const dialog = document.getElementById("dialog");

export const operator = () => localStorage.getItem("operator") || (state.overview?.demo ? "Visitor" : "");

export const field = (label, control) => h("label.field", h("span", label), control);
const nameField = () =>
  field("Your name", h("input", { name: "by", required: true, maxlength: 200, pattern: ".*\\S.*", value: operator() }));
const whyField = (label = "Why") => field(label, h("input", { name: "why", maxlength: 2000, autocomplete: "off" }));

/** Show a form, and give its values, or null if it is cancelled. */
function ask(title, explanation, action, ...fields) {
  dialog.replaceChildren();
  const cancel = h("button", { type: "button", onclick: () => dialog.close() }, "Cancel");
  const form = h(
    "form",
    { method: "dialog" },
    h("h2", title),
    h("p.quiet", explanation),
    fields,
    nameField(),
    h("div.actions", cancel, h("button.primary", { value: "yes" }, action)),
  );
  patch(dialog, form);
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      if (dialog.returnValue !== "yes") return resolve(null);
      const values = Object.fromEntries(new FormData(dialog.firstChild));
      localStorage.setItem("operator", values.by.trim());
      redraw();
      resolve(values);
    };
  });
}

export const askName = () => ask("Who is on duty?", "This name is recorded with everything you do here.", "Continue");

export function toast(title, kind, text) {
  const shown = { title, kind, text, since: performance.now() };
  state.toasts.push(shown);
  redraw();
  return shown;
}

async function send(title, command, onApplied) {
  const shown = toast(title, "waiting", "Sent. Waiting for a worker to apply it.");
  try {
    const { id } = await post("api/commands", { ...command, by: operator() });
    Object.assign(shown, { id, onApplied });
  } catch (error) {
    Object.assign(shown, { kind: "refused", text: error.message });
  }
  await collectAnswers();
}

export async function collectAnswers() {
  for (const shown of state.toasts.filter(({ id }) => id)) {
    const { notice } = await get("api/answer", { id: shown.id }).catch(() => ({}));
    if (notice) {
      const kind = notice.applied ? "applied" : "refused";
      const text = `${notice.applied ? "Applied" : "Not applied"}: ${notice.reason}`;
      Object.assign(shown, { id: null, kind, text, since: performance.now() });
      if (notice.applied && shown.onApplied) shown.onApplied(notice, shown);
    } else if (shown.id && performance.now() - shown.since > PATIENCE_MS) {
      Object.assign(shown, { kind: "refused", text: "No worker has answered. It has not been applied yet." });
    }
  }
  state.toasts = state.toasts.filter(({ kind, since }) => kind !== "applied" || performance.now() - since < SHOWN_MS);
  redraw();
}

export function dismiss(shown) {
  state.toasts = state.toasts.filter((other) => other !== shown);
  redraw();
}

export async function acknowledge({ site, room, incident }) {
  if (operator() || (await askName())) send(["Acknowledge ", named(room)], { command: "acknowledge", site, incident });
}

export async function close({ site, room, incident }) {
  const onchange = ({ target }) => (target.form.cause.required = target.value === "nuisance");
  const choices = Object.entries(VERDICTS).map(([value, label]) =>
    h("label.choice", h("input", { type: "radio", name: "verdict", value, required: true, onchange }), label),
  );
  const cause = h("input", {
    name: "cause",
    maxlength: 2000,
    placeholder: "Needed for a nuisance: cooking, steam, dust…",
  });
  const explanation = "The room learns from the verdict. If the fire is still burning, the alarm comes back.";
  const values = await ask(
    ["Close the incident in ", named(room)],
    explanation,
    "Close incident",
    h("fieldset", h("legend", "What was it?"), choices),
    field("Cause", cause),
    whyField("Note"),
  );
  if (values) send(["Close ", named(room)], { command: "close", site, incident, ...values });
}

export async function maintain({ site, room }) {
  const options = Object.entries(HOURS)
    .sort(([a], [b]) => a - b)
    .map(([value, label]) => h("option", { value, selected: value === "1" }, label));
  const explanation = "Incidents are still recorded and shown, but only a fixed limit sounds. It ends by itself.";
  const values = await ask(
    ["Maintenance in ", named(room)],
    explanation,
    "Start maintenance",
    field("For", h("select", { name: "hours" }, options)),
    whyField(),
  );
  if (!values) return;
  const until = new Date((state.overview.now_s + values.hours * 3600) * 1000);
  send(["Maintenance in ", named(room)], { command: "maintenance", site, room, until, why: values.why });
}

export async function endMaintenance({ site, room }) {
  const command = { command: "maintenance", site, room, until: new Date((state.overview.now_s - 86400) * 1000) };
  if (operator() || (await askName())) send(["End maintenance in ", named(room)], command);
}

async function confirmed(title, explanation, action, command, onApplied) {
  const values = await ask(title, explanation, action, whyField());
  if (values) send(title, { ...command, why: values.why }, onApplied);
}

export const withdraw = ({ site, room, incident }) =>
  confirmed(["Withdraw the verdict in ", named(room)], "The room forgets what this verdict taught it.", "Withdraw", {
    command: "withdraw",
    site,
    incident,
  });

export const reset = ({ site, room }) =>
  confirmed(
    ["Reset ", named(room)],
    "The room forgets all that it has learned. This cannot be undone.",
    "Reset room",
    { command: "reset", site, room },
    () => delete state.learned[JSON.stringify([site, room])],
  );

export const retire = ({ site, node }) =>
  confirmed(
    ["Retire ", named(node)],
    "For a node that is gone for good: its silence will no longer be reported.",
    "Retire node",
    { command: "retire", site, node },
  );

export async function inspect({ site, room }) {
  if (!operator() && !(await askName())) return;
  send(["Ask ", named(room)], { command: "inspect", site, room }, (notice, shown) => {
    state.learned[JSON.stringify([site, room])] = notice;
    dismiss(shown);
  });
}

export async function simulate(title, order) {
  try {
    toast(title, "applied", (await post("api/demo", order)).started);
  } catch (error) {
    toast(title, "refused", error.message);
  }
}
