// Sending commands, and telling what became of them. Nothing is shown as done until the workers' notice says so.

import { get, post, redraw, state } from "./api.js";
import { operator } from "./dialog.js";
import { h } from "./dom.js";
import { count, localised, mark } from "./words.js";

const PATIENCE_MS = 8000;
const SHOWN_MS = { applied: 5000, recovered: 8000, refused: 30_000 };
const MARKS = { waiting: "unknown", applied: "normal", recovered: "unknown", refused: "blind", overdue: "blind" };

export function toast(title, kind, text, more = {}) {
  const shown = { title, kind, text, since: performance.now(), ids: [], notices: [], ...more };
  state.toasts = [...state.toasts.filter(({ subject }) => !subject || subject !== shown.subject), shown];
  redraw();
  return shown;
}

const change = (shown, kind, text) => Object.assign(shown, { kind, text, since: performance.now() });

/** One toast for all the commands. Gives their notices, if they are answered while it shows. */
export async function send(title, ...commands) {
  const subject = JSON.stringify(commands.map(({ until, why, ...rest }) => rest));
  const whole = JSON.stringify(commands); // an end has the subject of its start, but is no second press
  if (state.toasts.some((other) => other.whole === whole && other.kind === "waiting")) return [];
  const shown = toast(title, "waiting", "Sent. Waiting for a worker to apply it.", { subject, whole, sending: true });
  try {
    for (const command of commands) shown.ids.push((await post("api/commands", { ...command, by: operator() })).id);
  } catch (error) {
    const part = shown.ids.length ? `Only ${shown.ids.length} of ${commands.length} were sent. ` : "";
    change(shown, "refused", part + error.message);
    Object.assign(shown, { ids: [], byOutage: !error.status || error.status === 503 });
    redraw();
    return [];
  }
  return new Promise((answered) => {
    Object.assign(shown, { answered, sending: false });
    collectAnswers();
  });
}

export async function collectAnswers() {
  for (const shown of state.toasts.filter(({ ids, sending, asking }) => ids.length && !sending && !asking)) {
    shown.asking = true;
    while (shown.ids.length) {
      const { notice } = await get("api/answer", { id: shown.ids[0] }).catch(() => ({}));
      if (!notice) break;
      shown.ids.shift();
      shown.notices.push(notice);
    }
    shown.asking = false;
    if (!shown.ids.length) conclude(shown);
    else if (performance.now() - shown.since > PATIENCE_MS)
      Object.assign(shown, { kind: "overdue", text: "No worker has answered. It has not been applied yet." });
  }
  redraw();
}

function conclude(shown) {
  const { notices } = shown;
  const refused = notices.filter(({ applied }) => !applied);
  const reason = localised(refused[0] ?? notices[0], state.overview?.now_s ?? 0);
  if (!refused.length)
    change(shown, "applied", `Applied: ${notices.length > 1 ? count(notices.length, "command") : reason}`);
  else
    change(
      shown,
      "refused",
      `${notices.length > 1 ? `${refused.length} of ${notices.length} not` : "Not"} applied: ${reason}`,
    );
  shown.answered(notices);
}

function dismiss(shown) {
  state.toasts = state.toasts.filter((other) => other !== shown);
  redraw();
}

/** A complaint about an outage lasts as long as the outage does. */
function expire() {
  for (const shown of state.toasts.filter(({ byOutage }) => byOutage)) {
    if (state.problem) Object.assign(shown, { since: performance.now(), sawOutage: true });
    else if (shown.sawOutage)
      Object.assign(change(shown, "recovered", "The connection is back. Check this, and try again."), {
        byOutage: false,
      });
  }
  state.toasts = state.toasts.filter(({ kind, since }) => performance.now() - since < (SHOWN_MS[kind] ?? Infinity));
}

export function toasts() {
  expire();
  return h(
    "div.toasts",
    { role: "status" },
    state.toasts.map((shown) =>
      h(
        "div.toast",
        { class: MARKS[shown.kind] === "blind" ? "refused" : shown.kind },
        mark(MARKS[shown.kind]),
        h("div", h("strong", shown.title), h("p", shown.text)),
        h("button.small", { "aria-label": "Dismiss", onclick: () => dismiss(shown) }, "×"),
      ),
    ),
  );
}
