// What surrounds every page: the bar, the warning that we are blind, the newest alarm, and answers to commands.

import { link, post, redraw, state } from "./api.js";
import { acknowledge, askName, dismiss, field, operator, simulate } from "./commands.js";
import { h } from "./dom.js";
import { button } from "./parts.js";
import { blocked, silence, sounding, testSound } from "./sound.js";
import { STATES, badge, clock, count, fireName, mark, named, number, zone } from "./words.js";

export function bar(page) {
  const tab = (name, label) => h("a", { href: link(name), "aria-current": page === name && "page" }, label);
  const nowS = state.overview?.now_s;
  return h(
    "header.bar",
    h(
      "a.brand",
      { href: link("") },
      h("img", { src: "static/icon.svg", alt: "", width: 20, height: 20 }),
      "Emberwatch",
    ),
    h("nav", tab("", "Overview"), tab("history", "History")),
    h("div.watch", { role: "status" }, watchStatus()),
    h("div.actions", soundButton(), button(named(operator() || "Name…"), askName, "operator")),
    nowS && h("time.clock", h("strong", clock(nowS)), h("span", zone(nowS))),
  );
}

function watchStatus() {
  if (state.problem || !state.overview) return badge("blind", state.problem?.partial ? "Partly blind" : "Not watching");
  const { sites, unreadable } = state.overview;
  const rooms = (...names) =>
    sites.flatMap((site) => names.map((name) => site.rooms[name] ?? 0)).reduce((a, b) => a + b, 0);
  const [all, unwatched] = [rooms(...Object.keys(STATES)), rooms("blind", "unknown")];
  return [
    unwatched
      ? badge("blind", `${number(unwatched)} of ${count(all, "room")} not watched`)
      : h("span.badge", `Live · ${count(all, "room")}`),
    unreadable > 0 && badge("fault", `${count(unreadable, "unreadable message")}`),
  ];
}

function soundButton() {
  if (blocked()) return button("Turn sound on", () => setTimeout(redraw, 100), "attention");
  if (!sounding()) return button("Test sound", testSound);
  return button("Silence", () => [silence(), redraw()], "attention");
}

export function problemBanner() {
  const { problem } = state;
  return (
    problem &&
    h("div.problem", { role: "alert" }, h("div", mark("blind"), h("strong", problem.title), h("span", problem.detail)))
  );
}

/** Away from the list of incidents, the most urgent one that nobody has seen. */
export function alarmStrip(shownId) {
  const unseen = state.overview.incidents.filter(
    ({ status, incident }) => status === "unacknowledged" && incident !== shownId,
  );
  const [first] = unseen;
  return (
    first &&
    h(
      "div.strip",
      { key: first.incident, class: `is-${first.level}`, role: "alert" },
      mark(first.level),
      h(
        "a",
        { href: link("incident", { id: first.incident }) },
        h("strong", `${STATES[first.level]}: `, named(first.room)),
        ` ${fireName(first)}`,
      ),
      unseen.length > 1 && h("a", { href: link("") }, `and ${unseen.length - 1} more`),
      button("Acknowledge", () => acknowledge(first)),
    )
  );
}

export function demoBar({ rooms, happenings, note, latest }) {
  function onsubmit(event) {
    event.preventDefault();
    const order = Object.fromEntries(new FormData(event.target));
    simulate(happenings[order.what], order);
  }
  return h(
    "form.demo",
    { onsubmit },
    h("p", h("strong", "Demo. "), note, " ", h("strong", latest)),
    h(
      "select",
      { name: "what", "aria-label": "What to start" },
      Object.entries(happenings).map(([value, label]) => h("option", { value }, label)),
    ),
    h(
      "select",
      { name: "room", "aria-label": "Where" },
      rooms.map((room) => h("option", room)),
    ),
    h("button", "Start"),
  );
}

export const toasts = () =>
  h(
    "div.toasts",
    { role: "status" },
    state.toasts.map((shown) =>
      h(
        "div.toast",
        { class: shown.kind },
        mark({ waiting: "unknown", applied: "normal", refused: "blind" }[shown.kind]),
        h("div", h("strong", shown.title), h("p", shown.text)),
        h("button.small", { "aria-label": "Dismiss", onclick: () => dismiss(shown) }, "×"),
      ),
    ),
  );

export function signIn() {
  async function onsubmit(event) {
    event.preventDefault();
    const { token } = event.target;
    try {
      await post("session", { token: token.value });
      location.reload();
    } catch (error) {
      token.setCustomValidity(error.message);
      token.reportValidity();
    }
  }
  const oninput = ({ target }) => target.setCustomValidity("");
  return h(
    "main",
    h(
      "form.panel.sign-in",
      { onsubmit },
      field("The console's token", h("input", { name: "token", type: "password", required: true, oninput })),
      h("button.primary", "Sign in"),
    ),
  );
}
