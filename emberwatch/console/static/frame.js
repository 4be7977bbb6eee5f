// What surrounds every page: the bar, the warning that we are blind, and the alarm that calls.

import { link, redraw, state } from "./api.js";
import { simulate } from "./commands.js";
import { h } from "./dom.js";
import { acknowledgeButton, calls } from "./incidents.js";
import { settled } from "./input.js";
import { button } from "./parts.js";
import { userButton } from "./session.js";
import { blocked, isSilenced, silence, sounding, testSound, unsilence } from "./sound.js";
import { STATES, badge, clock, count, fireName, mark, named, number, whereabouts, zone } from "./words.js";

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
    h("nav", tab("", "Overview"), tab("history", "History"), tab("walk-test", "Walk test")),
    h("div.controls", h("div.watch", { role: "status" }, watchStatus()), h("div.actions", soundButton(), userButton())),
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
  if (isSilenced()) return button("Silenced: resume", () => [unsilence(), redraw()], "silenced");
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

/** The most urgent incident that calls for attention, unless `inSight` says that the page already shows it. */
export function alarmStrip(place, inSight = () => false) {
  const unseen = state.overview.incidents.filter((incident) => calls(incident) && !inSight(incident));
  const [first] = unseen;
  return (
    first &&
    h(
      "div.strip",
      { key: first.incident, class: `is-${first.level}`, role: "alert" },
      mark(first.level),
      h(
        "p",
        h(
          "a",
          { href: link("incident", { id: first.incident }) },
          h("strong", `${STATES[first.level]}: `, named(first.room)),
          ` ${fireName(first)}`,
        ),
        " ",
        whereabouts(first),
        first.worsened && " · worse",
        unseen.length > 1 && [" ", h("a", { href: link("") }, `and ${unseen.length - 1} more`)],
      ),
      acknowledgeButton("Acknowledge", [first], settled(place, first.incident), null),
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
