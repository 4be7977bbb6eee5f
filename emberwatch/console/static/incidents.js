// An incident as every page shows it: where it is, its figures now, and what can be done. Also the list of open ones.

import { link, may, state } from "./api.js";
import { acknowledge, close, correct } from "./commands.js";
import { h } from "./dom.js";
import { settled } from "./input.js";
import { button, now, panel, person, table } from "./parts.js";
import { signInLink } from "./session.js";
import {
  CHANNELS,
  STATES,
  VERDICTS,
  badge,
  count,
  delay,
  fireName,
  mark,
  measure,
  named,
  number,
  percent,
  seconds,
  span,
  when,
  whereabouts,
} from "./words.js";

const OLD_S = 120; // a value of this age is no longer given as the present one

/** It sounds, and nobody has seen it. */
export const calls = ({ status, muted }) => status === "unacknowledged" && !muted;

const shownAs = ({ test, level }) => (test ? "test" : level);
export const levelCell = (incident) =>
  h("div.level", mark(shownAs(incident)), incident.test ? "Test" : STATES[incident.level]);
export const incidentClass = (incident) =>
  `is-${shownAs(incident)} ${incident.muted && incident.status !== "closed" ? "muted" : incident.status}`;

export function tags(incident) {
  const { material, material_confidence: confidence } = incident;
  const sureness = confidence == null || material === "unknown" ? "" : ` ${percent(confidence)}`;
  const texts = [
    incident.floor && "Fixed limit reached",
    incident.subsided && "Subsided",
    incident.late && "From old readings",
    incident.test && "Walk test",
    incident.maintenance && "During maintenance",
    incident.learned && "Decided by this room's past",
    incident.orphan && "Its record in Kafka is lost",
    incident.node_count > 1 && count(incident.node_count, "node"),
    material && `Material: ${material}${sureness}`,
  ];
  return texts.filter(Boolean).map((text) => h("span.tag", text));
}

export function outcome(incident) {
  const { status, verdict, cause, withdrawn, acknowledged_by: by } = incident;
  if (status === "unacknowledged" && incident.test) return "Resets itself";
  if (status === "unacknowledged") return incident.worsened ? "Worse since it was acknowledged" : "Not acknowledged";
  if (status === "acknowledged")
    return by ? ["Acknowledged by ", person(by, incident.acknowledged_verified)] : "Acknowledged";
  if (!verdict) return incident.closed_by ? "Verdict withdrawn" : "Closed by itself";
  return [VERDICTS[verdict], cause && [": ", named(cause)], withdrawn && " (withdrawn)"];
}

/** The room's values now and at their highest, each with its time. The reason's figures are those of its moment. */
export function figures({ present, peaks }, most, everyPeak = false) {
  const channels = Object.keys(CHANNELS).filter((channel) => channel in peaks || channel in present);
  const shown = channels.filter((channel) => !["battery_pct", "device_alarm"].includes(channel)).slice(0, most);
  const at = ({ time }) => h("time", when(time, now()));
  const figure = (channel) => {
    const [latest, peak] = [present[channel], peaks[channel]];
    const old = latest && now() - seconds(latest.time) > OLD_S;
    return h(
      "div",
      h("dt", CHANNELS[channel].name),
      latest &&
        h(
          "dd.present",
          { class: old && "old" },
          old && "last ",
          h("strong", measure(channel, latest.value)),
          " ",
          at(latest),
        ),
      peak &&
        (everyPeak || !latest || measure(channel, peak.value) !== measure(channel, latest.value)) &&
        h("dd.peak", `peak ${measure(channel, peak.value)} `, at(peak)),
    );
  };
  return shown.length > 0 && h("dl.values", shown.map(figure));
}

export const directions = ({ directions: text }) => text && h("p.directions", named(text));

export const findings = (incident) => [
  h("p.reason", h("time", when(incident.reason_time, now())), " ", incident.reason),
  incident.doubt && h("p.doubt", h("strong", "Doubted: "), incident.doubt),
];

/** `steady` is false while the row has only just come to its place. */
export function acknowledgeButton(label, incidents, steady = true, kind = "primary") {
  if (!may("operator")) return h("a.button", { href: signInLink() }, "Sign in to acknowledge");
  const onclick = () => void (steady && acknowledge(...incidents));
  return h("button", { type: "button", class: kind, onclick, "aria-disabled": !steady && "true" }, label);
}

export function incidentActions(incident, steady) {
  const { status, verdict, test, closed_by: judged } = incident;
  if (test) return null;
  const closed = status === "closed";
  return [
    status === "unacknowledged" && acknowledgeButton("Acknowledge", [incident], steady, calls(incident) && "primary"),
    may("operator") && !closed && button("Close…", () => close(incident)),
    may("operator") && closed && !verdict && button("Give a verdict…", () => (judged ? correct : close)(incident)),
    may("operator") && closed && verdict && button("Correct verdict…", () => correct(incident)),
  ];
}

/** What can be done to all the rooms of one fire at once. */
export function fireActions(rooms, place) {
  const open = rooms.filter(({ status }) => status !== "closed");
  const unseen = open.filter(({ status }) => status === "unacknowledged");
  const steady = settled(place, unseen.map(({ incident }) => incident).join());
  return (
    may("operator") && [
      unseen.length > 1 && acknowledgeButton(`Acknowledge ${count(unseen.length, "room")}`, unseen, steady),
      open.length > 1 && button("Close together…", () => close(...open)),
    ]
  );
}

export const spreadDelay = (room, rooms) =>
  room === rooms[0] ? "First seen" : `+${delay(seconds(room.raised) - seconds(rooms[0].raised))}`;

export const incidentTable = (incidents) =>
  table(
    ["Raised", "Level", "Room", "Site", "Kind", "Lasted", "Outcome", "Closed by"],
    incidents.map((row) =>
      h(
        "tr",
        { key: row.incident },
        h("td", h("a", { href: link("incident", { id: row.incident }) }, when(row.raised, now()))),
        h("td", badge(shownAs(row))),
        h("td.wraps.room", named(row.room), " ", whereabouts(row)),
        h("td.wraps", named(row.site)),
        h("td", fireName(row), row.origin_incident !== row.incident && [", from ", named(row.origin_room)]),
        h("td", row.closed ? span(seconds(row.closed) - seconds(row.raised)) : h("strong", "Open")),
        h("td.wraps.outcome", outcome(row)),
        h("td.wraps", row.closed_by && person(row.closed_by, row.closed_verified)),
      ),
    ),
  );

export function incidentsPanel() {
  const { incidents, fires, incident_counts: counts } = state.overview;
  const all = Object.values(counts).reduce((sum, amount) => sum + amount, 0);
  const byName = new Map(incidents.map((incident) => [incident.incident, incident]));
  let places = 0;
  const row = (incident, lead) => incidentRow(incident, settled(`row ${places++}`, incident.incident), lead);
  const entries = [...Map.groupBy(incidents, (incident) => incident.origin_incident)].map(
    ([origin, [first, ...more]]) => {
      const rooms = fires[origin];
      if (!rooms) return [first, ...more].map((each) => row(each));
      const heading = h(
        "header",
        h("h3", `One fire in ${count(new Set(rooms.map(({ room }) => room)).size, "room")}`),
        h("span", "First seen in ", h("strong", named(first.origin_room)), " ", whereabouts(rooms[0])),
        h("div.actions", fireActions(rooms, `row ${places++}`)),
      );
      const rows = rooms.map((room) =>
        byName.has(room.incident) ? row(byName.get(room.incident), spreadDelay(room, rooms)) : briefRow(room, rooms),
      );
      return h("li.fire", { key: `fire ${origin}` }, heading, h("ol", rows));
    },
  );
  return panel(
    "incidents",
    "Open incidents",
    h("span.quiet", all || null),
    incidents.length ? h("ul", entries) : noIncidents(),
    all > incidents.length &&
      h("a.empty", { href: link("history", { outcome: "open" }) }, `${number(all - incidents.length)} more are open`),
  );
}

function noIncidents() {
  const unwatched = state.overview.sites.reduce((sum, { rooms }) => sum + (rooms.blind ?? 0) + (rooms.unknown ?? 0), 0);
  if (state.problem) return h("p.verdict", mark("unknown"), "Unknown. There may be a fire that this page cannot show.");
  if (unwatched)
    return h("p.verdict", mark("blind"), `None reported, but nothing is known of ${count(unwatched, "room")}.`);
  if (state.overview.service_faults.some(({ kind }) => kind !== "unreachable"))
    return h("p.verdict", mark("fault"), "None reported, but the service has a fault.");
  return h("p.verdict", mark("normal"), "No open incidents. Every room is being watched.");
}

/** `lead` is the room's place in a fire that has spread. Only a room that is on its own gives its reason here. */
function incidentRow(incident, steady, lead) {
  const { room, site, raised } = incident;
  return h(
    "li.incident",
    { key: incident.incident, class: incidentClass(incident), "data-incident": incident.incident },
    levelCell(incident),
    h(
      "a.what",
      { href: link("incident", { id: incident.incident }) },
      h(
        "h3",
        named(room),
        whereabouts(incident),
        h("span", fireName(incident)),
        state.overview.sites.length > 1 && h("span.site", named(site)),
      ),
      directions(incident),
      figures(incident, 3),
      findings(incident).slice(lead ? 1 : 0),
      h("p.facts", h("span.status", outcome(incident)), tags(incident)),
    ),
    h("div.age", h("strong", lead ?? span(now() - seconds(raised))), h("time", when(raised, now()))),
    h("div.actions", incidentActions(incident, steady)),
  );
}

/** A room of a fire, with no more than its place in the spread. */
export const briefRow = (room, rooms, current = false) =>
  h(
    "li.step",
    { key: `step ${room.incident}`, "aria-current": current && "true" },
    h("strong", spreadDelay(room, rooms)),
    h("span", h("a", { href: link("incident", { id: room.incident }) }, named(room.room)), " ", whereabouts(room)),
    room.status === "closed" ? h("span.quiet", "Closed") : badge(room.level),
  );
