// One incident: why it was raised, its signals and evidence, and who did what.

import { link, may } from "./api.js";
import { charts } from "./charts.js";
import { withdraw } from "./commands.js";
import { h } from "./dom.js";
import {
  briefRow,
  directions,
  figures,
  findings,
  fireActions,
  incidentActions,
  incidentClass,
  levelCell,
  outcome,
  tags,
} from "./incidents.js";
import {
  button,
  empty,
  maintenanceButton,
  maintenanceNote,
  nodeChoice,
  now,
  panel,
  person,
  reportLink,
  whereLink,
} from "./parts.js";
import {
  STATES,
  fireName,
  localised,
  mark,
  named,
  percent,
  readings,
  seconds,
  sentence,
  sourceName,
  when,
  whereabouts,
} from "./words.js";

const RULED = ["raised", "escalated", "acknowledged", "closed"];

export const incidentPage = {
  source: ({ id, node }) => ["api/incident", { id, node }],
  subject: ({ id }) => id,
  draw({ summary, events, fire, told, withdrawal, maintenance, node, chart, recalling }) {
    const steps = events.map((event, place) => ({ ...event, title: heading(event, events[place - 1]) }));
    const marks = steps
      .filter(({ change }) => RULED.includes(change))
      .map(({ time, title }) => ({ timeS: seconds(time), label: title.replace(" raised", "") }));
    return h(
      "main.detail",
      headline(summary, maintenance),
      h(
        "div.column",
        fire && spreadPanel(fire, summary),
        panel(
          "signals",
          "Signals and evidence",
          nodeChoice(summary.nodes, node),
          recalling && empty("Reading earlier signals from the broker…"),
          charts(chart, marks),
        ),
      ),
      h(
        "div.column",
        panel("timeline", "Who did what", null, timeline(steps, withdrawal)),
        toldPanel(told),
        decision(events),
      ),
    );
  },
};

function heading({ change, level, verdict }, before) {
  if (change === "raised") return `${STATES[level]} raised`;
  if (change === "escalated") return before?.level === "alarm" || level === "warning" ? "Worse" : "Escalated to alarm";
  if (change === "closed" && before?.change === "closed")
    return !verdict ? "Verdict withdrawn" : before.verdict ? "Verdict corrected" : "Verdict given";
  return sentence(change);
}

const spreadPanel = (rooms, { incident }) =>
  panel(
    "spread",
    ["One fire, first seen in ", named(rooms[0].room)],
    h("div.actions", fireActions(rooms, "spread")),
    h(
      "ol",
      rooms.map((room) => briefRow(room, rooms, room.incident === incident)),
    ),
  );

const toldPanel = (notices) =>
  notices.length > 0 &&
  panel(
    "told",
    "Who was told",
    null,
    h(
      "ol.list",
      notices
        .toReversed()
        .map(({ id, time, reason, details: { contact, delivered } }) =>
          h(
            "li",
            { key: id },
            mark(delivered ? "normal" : "fault"),
            h("div", h("strong", named(contact), !delivered && " was not reached"), h("p.quiet", reason)),
            h("time", when(time, now())),
          ),
        ),
    ),
  );

function headline(summary, maintenance) {
  const { site, room, status } = summary;
  return h(
    "section.panel.headline",
    h(
      "div.incident",
      { class: incidentClass(summary), "data-incident": summary.incident },
      levelCell(summary),
      h(
        "div.what",
        h(
          "h1",
          h("a", { href: link("room", { site, room }) }, named(room)),
          whereabouts(summary),
          h("span", fireName(summary)),
          h("span.site", named(site)),
        ),
        summary.label && h("p", "Detector: ", named(summary.label)),
        directions(summary),
        figures(summary, 6, true),
        findings(summary),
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
        whereLink(summary),
        reportLink("Report", "incident", { id: summary.incident }),
        may("operator") &&
          summary.verdict &&
          !summary.withdrawn &&
          !summary.test &&
          button("Withdraw verdict…", () => withdraw(summary)),
        maintenanceButton(summary, maintenance),
      ),
    ),
  );
}

function timeline(steps, withdrawal) {
  const stored = withdrawal && !steps.some(({ title }) => title === "Verdict withdrawn"); // once only a notice told of it
  const entries = [...steps, ...(stored ? [{ ...withdrawal, title: "Verdict withdrawn" }] : [])];
  const entry = ({ id, title, by, verified, reason, time }) =>
    h(
      "li",
      { key: id },
      h(
        "div",
        h("strong", title),
        by && [" by ", person(by, verified)],
        reason !== `${title} by ${by}` && h("p.quiet", localised({ reason }, now())),
      ),
      h("time", when(time, now())),
    );
  return h("ol.list.plain", entries.reverse().map(entry));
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
