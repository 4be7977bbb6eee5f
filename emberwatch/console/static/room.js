// One room: its nodes and their signals, what it has learned, and its past incidents.

import { link, may, state } from "./api.js";
import { charts } from "./charts.js";
import { inspect, reset, retire, simulate } from "./commands.js";
import { h } from "./dom.js";
import { faultList } from "./faults.js";
import { directions, incidentTable } from "./incidents.js";
import {
  believed,
  button,
  empty,
  maintenanceButton,
  maintenanceNote,
  nodeChoice,
  noticeList,
  now,
  panel,
  whereLink,
} from "./parts.js";
import { badge, count, named, number, percent, readings, sentence, span, when, whereabouts } from "./words.js";

const HABITS = {
  heat_k: "K of heat",
  smoke_pct_m: "%/m of smoke",
  co_ppm: "ppm of CO",
  voc_ppb: "ppb of VOC",
  h2_ppm: "ppm of hydrogen",
};

export const roomPage = {
  source: ({ site, room, node }) => ["api/room", { site, room, node }],
  subject: ({ site, room }) => JSON.stringify([site, room]),
  draw(view) {
    const { site, room, nodes, faults, incidents, notices } = view;
    const listed =
      incidents.length < view.incident_count
        ? `The newest ${incidents.length} of ${number(view.incident_count)}. `
        : "";
    const history = h("span.quiet", listed, h("a", { href: link("history", { site, room }) }, "All in History"));
    if (view.node_count) inspect(view);
    return h(
      "main.detail",
      h(
        "section.panel.headline",
        h(
          "div.place",
          h(
            "div.what",
            h("h1", named(room), whereabouts(view), h("span.site", named(site)), badge(believed(view.state))),
            directions(view),
            maintenanceNote(view.maintenance),
          ),
          h("div.actions", whereLink(view), maintenanceButton(view, view.maintenance)),
        ),
      ),
      h(
        "div.column",
        incidents.length > 0 && panel("past", "Incidents", history, incidentTable(incidents)),
        panel(
          "signals",
          "Recent signals",
          nodeChoice(
            nodes.map(({ node }) => node),
            view.node,
          ),
          view.chart ? charts(view.chart) : empty("No node reports from this room. A fire here would not be seen."),
        ),
      ),
      h(
        "div.column",
        state.overview.demo?.site === site && demoPanel(room),
        faults.length > 0 && panel("faults", "Faults", null, faultList(faults)),
        nodes.length > 0 &&
          panel(
            "nodes",
            count(view.node_count, "node"),
            nodes.length < view.node_count && h("span.quiet", `The first ${nodes.length}`),
            h(
              "ul.list.plain",
              nodes.map((node) => nodeRow(site, node)),
            ),
          ),
        learnedPanel(view),
        notices.length > 0 && panel("notices", "Recent actions", null, noticeList(notices)),
      ),
    );
  },
};

const nodeRow = (site, { node, label, silent, heard_s: heardS, readings: values }) =>
  h(
    "li",
    { key: node },
    h(
      "div",
      h("strong", named(node)),
      label && [" ", named(label)],
      silent && [" ", badge("blind", "Silent")],
      h(
        "p.quiet",
        readings(values)
          .map((pair) => pair.join(" "))
          .join(" · "),
      ),
      silent && may("engineer") && button("Retire…", () => retire({ site, node }), "small"),
    ),
    h("time", `${span(now() - heardS)} ago`),
  );

const demoPanel = (room) =>
  panel(
    "simulate",
    "Start something here",
    null,
    h(
      "div.body.actions",
      Object.entries(state.overview.demo.happenings).map(([what, label]) =>
        button(label, () => simulate(label, { room, what })),
      ),
    ),
  );

function learnedPanel(view) {
  const notice = view.inspection;
  const { sensitivity: present, ...others } = notice?.details ?? {};
  return panel(
    "learned",
    "What it has learned",
    notice && h("span.quiet", `As of ${when(notice.time, now())}`),
    h(
      "div.body",
      present && sensitivity(present),
      notice && [
        h("p", { class: present && "quiet" }, notice.reason.replace(present?.why ?? "", "")),
        h("details", h("summary", "Figures"), figures(others)),
      ],
      !notice && h("p.quiet", "No worker has told yet."),
      h(
        "div.actions",
        button("Ask again", () => inspect(view, true)),
        may("engineer") && button("Reset room…", () => reset(view)),
      ),
    ),
  );
}

function sensitivity(learned) {
  const { alarm_belief: belief, first_day_alarm_belief: usual, alarm_belief_by_hour: hours } = learned;
  const expected = learned.expected_false_alarms_per_100_node_years;
  const habits = Object.entries(learned.habits).map(([name, rise]) => `${number(rise, 1)} ${HABITS[name] ?? name}`);
  const bar = (each, hour) =>
    h(
      "rect",
      { x: hour * 10 + 1, y: 30 * each, width: 8, height: 32 - 30 * each },
      h("title", `${hour}:00: ${percent(each)}`),
    );
  return [
    h(
      "dl.parts",
      h(
        "div",
        h("dt", "Alarms now at a belief of"),
        h("dd", percent(belief), belief !== usual && h("span.quiet", ` (${percent(usual)} when new)`)),
      ),
      h(
        "div",
        h("dt", "False alarms expected in 100 node-years"),
        h(
          "dd",
          expected == null ? "Not known yet" : number(expected, 1),
          h("span.quiet", ` (budget ${learned.budget_per_100_node_years})`),
        ),
      ),
    ),
    h("p", learned.why),
    new Set(hours).size > 1 &&
      h(
        "svg.hours",
        {
          viewBox: "0 0 240 42",
          role: "img",
          "aria-label": `Belief that alarms, by hour: ${hours.map(percent).join(", ")}`,
        },
        hours.map(bar),
        [0, 6, 12, 18].map((hour) => h("text", { x: hour * 10 + 1, y: 41 }, `${hour}:00`)),
      ),
    new Set(hours).size > 1 && h("p.quiet", "Today, in the site's time. The taller the bar, the sooner it alarms."),
    habits.length > 0 && h("p", `At their usual hours it no longer warns of rises up to ${habits.join(", ")}.`),
  ];
}

function figures(value) {
  if (typeof value === "number") return number(value, Number.isInteger(value) ? 0 : 2);
  if (value === null || typeof value !== "object") return String(value ?? "–");
  if (!Object.keys(value).length) return "none";
  if (Array.isArray(value)) return value.map((item) => h("div", figures(item)));
  return h(
    "dl.tree",
    Object.entries(value).map(([name, inner]) => h("div", h("dt", sentence(name)), h("dd", figures(inner)))),
  );
}
