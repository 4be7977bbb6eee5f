// One room: its nodes and their signals, what it has learned, and its past incidents.

import { state } from "./api.js";
import { charts } from "./charts.js";
import { inspect, reset, simulate } from "./commands.js";
import { h } from "./dom.js";
import {
  believed,
  button,
  empty,
  faultList,
  incidentTable,
  maintenanceButton,
  maintenanceNote,
  nodeChoice,
  noticeList,
  now,
  panel,
} from "./parts.js";
import { badge, named, number, readings, sentence, span, when } from "./words.js";

export const roomPage = {
  source: ({ site, room, node }) => ["api/room", { site, room, node }],
  subject: ({ site, room }) => JSON.stringify([site, room]),
  draw(view) {
    const { site, room, nodes, faults, incidents, notices } = view;
    return h(
      "main.detail",
      h(
        "section.panel.headline",
        h(
          "div.place",
          h(
            "div.what",
            h("h1", named(room), h("span", named(site)), badge(believed(view.state))),
            maintenanceNote(view.maintenance),
          ),
          h("div.actions", maintenanceButton(view, view.maintenance)),
        ),
      ),
      h(
        "div.column",
        incidents.length > 0 && panel("past", "Incidents", null, incidentTable(incidents)),
        panel(
          "signals",
          "Recent signals",
          nodeChoice(
            nodes.map(({ node }) => node),
            view.node,
          ),
          view.chart ? charts(view.chart) : empty("No node has reported from this room."),
        ),
      ),
      h(
        "div.column",
        state.overview.demo?.site === site && demoPanel(room),
        faults.length > 0 && panel("faults", "Faults", null, faultList(faults)),
        panel("nodes", "Nodes", null, h("ul.list.plain", nodes.map(nodeRow))),
        learnedPanel(view),
        notices.length > 0 && panel("notices", "Recent actions", null, noticeList(notices)),
      ),
    );
  },
};

const nodeRow = ({ node, heard_s: heardS, readings: values }) =>
  h(
    "li",
    { key: node },
    h(
      "div",
      h("strong", named(node)),
      h(
        "p.quiet",
        readings(values)
          .map((pair) => pair.join(" "))
          .join(" · "),
      ),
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
  const notice = state.learned[JSON.stringify([view.site, view.room])];
  return panel(
    "learned",
    "What it has learned",
    notice && h("span.quiet", `As of ${when(notice.time, now())}`),
    h(
      "div.body",
      notice && [h("p", notice.reason), h("details", h("summary", "Figures"), figures(notice.details))],
      h(
        "div.actions",
        button(notice ? "Ask again" : "Show", () => inspect(view)),
        button("Reset room…", () => reset(view)),
      ),
    ),
  );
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
