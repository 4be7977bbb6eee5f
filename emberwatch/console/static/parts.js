// Pieces that several pages share.

import { link, refine, state } from "./api.js";
import { acknowledge, close, endMaintenance, maintain, retire } from "./commands.js";
import { h } from "./dom.js";
import { VERDICTS, badge, count, fireName, mark, named, percent, seconds, sentence, span, when } from "./words.js";

export const now = () => state.overview.now_s;

/** No room is called normal on the strength of news that may be old. */
export const believed = (condition) =>
  condition === "normal" && (state.viewError || (state.problem && !state.problem.partial)) ? "unknown" : condition;

export const panel = (name, title, extra, ...body) =>
  h("section.panel", { class: name }, h("header", h("h2", title), extra), body);

export const button = (label, onclick, kind) => h("button", { type: "button", class: kind, onclick }, label);

export const empty = (text) => h("p.empty", text);

export const table = (headings, rows) =>
  h(
    "div.scrolls",
    h(
      "table",
      h(
        "thead",
        h(
          "tr",
          headings.map((heading) => h("th", heading)),
        ),
      ),
      h("tbody", rows),
    ),
  );

export function tags(incident) {
  const { material, material_confidence: confidence } = incident;
  const sureness = confidence == null || material === "unknown" ? "" : ` ${percent(confidence)}`;
  const texts = [
    incident.floor && "Fixed limit reached",
    incident.subsided && "Subsided",
    incident.late && "From old readings",
    incident.maintenance && "During maintenance",
    incident.nodes.length > 1 && count(incident.nodes.length, "node"),
    material && `Material: ${material}${sureness}`,
  ];
  return texts.filter(Boolean).map((text) => h("span.tag", text));
}

export function outcome({ status, verdict, cause, withdrawn, acknowledged_by: by }) {
  if (status === "unacknowledged") return "Not acknowledged";
  if (status === "acknowledged") return by ? ["Acknowledged by ", named(by)] : "Acknowledged";
  if (!verdict) return "Closed by itself";
  return [VERDICTS[verdict], cause && [": ", named(cause)], withdrawn && " (withdrawn)"];
}

export const incidentActions = (incident) => [
  incident.status === "unacknowledged" && button("Acknowledge", () => acknowledge(incident), "primary"),
  incident.status !== "closed" && button("Close…", () => close(incident)),
  incident.status === "closed" && !incident.verdict && button("Give a verdict…", () => close(incident)),
];

export const maintenanceButton = (place, maintenance) =>
  maintenance ? button("End maintenance", () => endMaintenance(place)) : button("Maintenance…", () => maintain(place));

export const maintenanceNote = (notice) =>
  notice &&
  h(
    "p.note",
    mark("maintenance"),
    `In maintenance until ${when(notice.until, now())}`,
    notice.by && [", set by ", named(notice.by)],
  );

export const incidentTable = (incidents) =>
  table(
    ["Raised", "Level", "Room", "Site", "Kind", "Lasted", "Outcome", "Closed by"],
    incidents.map((row) =>
      h(
        "tr",
        { key: row.incident },
        h("td", h("a", { href: link("incident", { id: row.incident }) }, when(row.raised, now()))),
        h("td", badge(row.level)),
        h("td.wraps", named(row.room)),
        h("td.wraps", named(row.site)),
        h("td", fireName(row)),
        h("td", row.closed ? span(seconds(row.closed) - seconds(row.raised)) : h("strong", "Open")),
        h("td.wraps", outcome(row)),
        h("td.wraps", named(row.closed_by)),
      ),
    ),
  );

export function faultList(faults) {
  return h(
    "ul.list",
    faults.map((fault) => {
      const { site, room } = fault;
      const subject = fault.kind === "dead-gateway" ? fault.gateway : (room ?? fault.node);
      return h(
        "li",
        { key: fault.fault },
        mark(fault.blinding ? "blind" : "fault"),
        h(
          "div",
          h("strong", sentence(fault.kind)),
          " ",
          room && subject === room ? h("a", { href: link("room", { site, room }) }, named(room)) : named(subject),
          h("p.quiet", fault.reason),
          fault.kind === "silent-node" && button("Retire node…", () => retire(fault), "small"),
        ),
        h("time", span(now() - seconds(fault.time))),
      );
    }),
  );
}

export const noticeList = (notices) =>
  h(
    "ul.list.plain",
    notices.map((notice) =>
      h(
        "li",
        { key: notice.id },
        h(
          "div",
          h("strong", sentence(notice.command ?? notice.kind), notice.applied === false && " refused"),
          notice.room && [" in ", named(notice.room)],
          notice.by && [" by ", named(notice.by)],
          h("p.quiet", notice.reason),
        ),
        h("time", when(notice.time, now())),
      ),
    ),
  );

export const nodeChoice = (nodes, chosen) =>
  nodes.length > 1
    ? h(
        "select",
        { key: chosen, "aria-label": "Node", onchange: ({ target }) => refine({ node: target.value }) },
        nodes.slice(0, 200).map((node) => h("option", { value: node, selected: node === chosen }, node)),
      )
    : h("span.quiet", chosen && ["Node ", named(chosen)]);
