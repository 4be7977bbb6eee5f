// One incident: why it was raised, its signals and evidence, and who did what.

import { link } from "./api.js";
import { charts } from "./charts.js";
import { withdraw } from "./commands.js";
import { h } from "./dom.js";
import {
  button,
  empty,
  incidentActions,
  maintenanceButton,
  maintenanceNote,
  nodeChoice,
  now,
  outcome,
  panel,
  tags,
} from "./parts.js";
import { STATES, fireName, mark, named, percent, readings, seconds, sentence, sourceName, when } from "./words.js";

const RULED = ["raised", "escalated", "acknowledged", "closed"];

export const incidentPage = {
  source: ({ id, node }) => ["api/incident", { id, node }],
  subject: ({ id }) => id,
  draw({ summary, events, withdrawal, maintenance, node, chart, recalling }) {
    const marks = events
      .filter(({ change }) => RULED.includes(change))
      .map((event) => ({ timeS: seconds(event.time), label: heading(event) }));
    return h(
      "main.detail",
      headline(summary, maintenance),
      h(
        "div.column",
        panel(
          "signals",
          "Signals and evidence",
          nodeChoice(summary.nodes, node),
          recalling && empty("Reading earlier signals from the broker…"),
          charts(chart, marks),
        ),
      ),
      h("div.column", panel("timeline", "Who did what", null, timeline(events, withdrawal)), decision(events)),
    );
  },
};

function heading({ change, level }) {
  return change === "raised" || change === "escalated" ? STATES[level] : sentence(change);
}

function headline(summary, maintenance) {
  const { site, room, level, status } = summary;
  return h(
    "section.panel.headline",
    h(
      "div.incident",
      { class: `is-${level} ${status}` },
      h("div.level", mark(level), STATES[level]),
      h(
        "div.what",
        h(
          "h1",
          h("a", { href: link("room", { site, room }) }, named(room)),
          h("span", fireName(summary)),
          h("span", named(site)),
        ),
        h("p", summary.reason),
        h(
          "p.facts",
          h("span.status", status === "closed" && summary.verdict && "Closed. ", outcome(summary)),
          tags(summary),
        ),
        maintenanceNote(maintenance),
      ),
      h(
        "div.actions",
        incidentActions(summary),
        summary.verdict && !summary.withdrawn && button("Withdraw verdict…", () => withdraw(summary)),
        maintenanceButton(summary, maintenance),
      ),
    ),
  );
}

function timeline(events, withdrawal) {
  const entry = (title, { id, by, reason, time }) =>
    h(
      "li",
      { key: id },
      h("div", h("strong", title), by && [" by ", named(by)], reason !== `${title} by ${by}` && h("p.quiet", reason)),
      h("time", when(time, now())),
    );
  const title = (event) => ({ raised: `${STATES[event.level]} raised`, escalated: "Escalated to alarm" })[event.change];
  return h(
    "ol.list.plain",
    withdrawal && entry("Verdict withdrawn", withdrawal),
    events.toReversed().map((event) => entry(title(event) ?? sentence(event.change), event)),
  );
}

/** The figures behind the event that gave the incident its level. */
function decision(events) {
  const event = events.findLast(({ change }) => change === "raised" || change === "escalated") ?? events[0];
  const masses = [...Object.entries(event.evidence), ...(event.masses ? [["Fused", event.masses]] : [])];
  const cells = (mass) =>
    [mass.flaming, mass.smoldering, mass.no_fire, mass.uncertain].map((share) => h("td", percent(share)));
  return panel(
    "decision",
    `At the ${event.level}`,
    h("span.quiet", event.model && `Model ${event.model}`),
    h(
      "dl",
      readings(event.readings).map(([name, text]) => h("div", h("dt", name), h("dd", text))),
    ),
    masses.length > 0 &&
      h(
        "table.masses",
        h(
          "thead",
          h(
            "tr",
            ["", "Flaming", "Smoulder", "No fire", "Unsure"].map((name) => h("th", name)),
          ),
        ),
        h(
          "tbody",
          masses.map(([source, mass]) => h("tr", h("th", sourceName(source)), cells(mass))),
        ),
      ),
  );
}
