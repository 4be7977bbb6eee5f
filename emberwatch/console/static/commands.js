// What an operator can do, and what is asked first.

import { get, post, state } from "./api.js";
import { NOT_BLANK, ask, field, operator } from "./dialog.js";
import { h } from "./dom.js";
import { send, toast } from "./toasts.js";
import { VERDICTS, area, count, listed, mark, named } from "./words.js";

const HOURS = { 0.5: "30 minutes", 1: "1 hour", 2: "2 hours", 4: "4 hours", 8: "8 hours", 24: "24 hours" };

export const whyField = (label = "Why") =>
  field(label, h("input", { name: "why", maxlength: 2000, autocomplete: "off" }));

export function hoursField(most = 24) {
  const hours = Object.keys(HOURS).filter((value) => value <= most);
  const options = hours
    .sort((a, b) => a - b)
    .map((value) => h("option", { value, selected: value === "1" }, HOURS[value]));
  return field("For", h("select", { name: "hours" }, options));
}

export const inHours = (hours) => new Date((state.overview.now_s + hours * 3600) * 1000);

export const caution = (...text) => h("p.caution", mark("warning"), h("span", text));

export const askName = () => ask("Who is on duty?", "This name is recorded with everything you do here.", "Continue");

const knowsName = async () => Boolean(operator() || (await askName()));

/** Only those that the operator has in front of them, so that a room that alarms meanwhile still calls. */
export async function acknowledge(...incidents) {
  const commands = incidents.map(({ site, incident }) => ({ command: "acknowledge", site, incident }));
  if (await knowsName())
    send(
      [
        "Acknowledge ",
        listed(
          incidents.map(({ room }) => room),
          3,
        ),
      ],
      ...commands,
    );
}

async function askVerdict(title, explanation, action) {
  const onchange = ({ target }) => (target.form.cause.required = target.value === "nuisance");
  const choices = Object.entries(VERDICTS).map(([value, label]) =>
    h("label.choice", h("input", { type: "radio", name: "verdict", value, required: true, onchange }), label),
  );
  const placeholder = "Needed for a nuisance: cooking, steam, dust…";
  const cause = field("Cause", h("input", { name: "cause", maxlength: 2000, pattern: NOT_BLANK, placeholder }));
  const verdict = h("fieldset", h("legend", "What was it?"), choices);
  return ask(title, explanation, action, verdict, cause, whyField("Note"));
}

/** The rooms are named one by one: one that the fire reaches while the dialog is open stays open. */
export async function close(...incidents) {
  const rooms = listed(incidents.map(({ room }) => room));
  const several = incidents.length > 1;
  const values = await askVerdict(
    [several ? "Close the fire in " : "Close the incident in ", rooms],
    "The room learns from the verdict. If the fire is still burning, the alarm comes back.",
    several ? `Close ${count(incidents.length, "incident")}` : "Close incident",
  );
  if (!values) return;
  send(["Close ", rooms], ...incidents.map(({ site, incident }) => ({ command: "close", site, incident, ...values })));
}

export async function correct({ site, room, incident }) {
  const title = ["Correct the verdict in ", named(room)];
  const values = await askVerdict(title, "The room forgets the old verdict, and learns from this one.", "Save verdict");
  if (values) send(title, { command: "correct", site, incident, ...values });
}

/** A room's own zone and storey are offered too. Without a room, it is for the zone or the storey. */
export async function maintain({ site, room, zone, storey }) {
  const wider = [zone && storey && { zone, storey }, zone && { zone }, storey && { storey }].filter(Boolean);
  const areas = room ? [{ room }, ...wider] : wider.slice(0, 1);
  const words = (each) =>
    each.room
      ? "This room"
      : `All of ${[each.zone && `zone ${each.zone}`, each.storey && `storey ${each.storey}`].filter(Boolean).join(" on ")}`;
  const values = await ask(
    ["Maintenance in ", area(areas[0])],
    "Incidents are still recorded and shown, but only a fixed limit sounds. It ends by itself.",
    "Start maintenance",
    areas.length > 1 &&
      field(
        "Where",
        h(
          "select",
          { name: "area" },
          areas.map((each, value) => h("option", { value }, words(each))),
        ),
      ),
    hoursField(),
    whyField(),
  );
  if (!values) return;
  const chosen = areas[values.area ?? 0];
  const command = { command: "maintenance", site, ...chosen, until: inHours(values.hours), why: values.why };
  send(["Maintenance in ", area(chosen)], command);
}

export async function endMaintenance({ site, room, zone, storey }) {
  const chosen = room ? { room } : { zone: zone ?? undefined, storey: storey ?? undefined };
  if (await knowsName())
    send(["End maintenance in ", area(chosen)], { command: "maintenance", site, ...chosen, until: inHours(-24) });
}

export async function confirmed(title, explanation, action, commands, warning) {
  const values = await ask(title, explanation, action, warning, whyField());
  if (values) send(title, ...commands.map((command) => ({ ...command, why: values.why })));
}

export const withdraw = ({ site, room, incident }) =>
  confirmed(["Withdraw the verdict in ", named(room)], "The room forgets what this verdict taught it.", "Withdraw", [
    { command: "withdraw", site, incident },
  ]);

export const reset = ({ site, room }) =>
  confirmed(["Reset ", named(room)], "The room forgets all that it has learned. This cannot be undone.", "Reset room", [
    { command: "reset", site, room },
  ]);

/** One `node`, the nodes of one `fault`, or those of every fault of a `kind`. */
export async function retire({ site, node, fault, kind }) {
  const going = await get("api/retiring", { site, node, fault, kind }).catch((error) => {
    toast("Retire", "refused", error.message, { byOutage: !error.status });
  });
  if (!going) return;
  const { nodes, unwatched, faults } = going;
  const commands = node ? [{ node }] : faults.map((each) => ({ fault: each }));
  if (!commands.length) return toast("Retire", "refused", "That fault has cleared.");
  confirmed(
    ["Retire ", nodes.length === 1 ? named(nodes[0]) : count(nodes.length, "node")],
    [
      "For nodes that are gone for good: their silence will no longer be reported. ",
      nodes.length > 1 && listed(nodes, 30),
    ],
    nodes.length === 1 ? "Retire node" : "Retire nodes",
    commands.map((which) => ({ command: "retire", site, ...which })),
    unwatched.length > 0 &&
      caution(
        "This leaves ",
        h("strong", listed(unwatched, 12)),
        " with no working node. A fire there will not be seen.",
      ),
  );
}

export const dismissUnwatched = ({ site, fault, room_names: rooms, rooms: all }) =>
  confirmed(
    ["Stop reporting ", listed(rooms, 8, all)],
    "For a room that no longer exists, or that needs no node.",
    "Stop reporting",
    [{ command: "retire", site, fault }],
    caution("A fire there will not be seen, and nothing will say so."),
  );

const INSPECTED_MS = 5 * 60_000;
const inspectedAt = new Map();

/** Ask what a room has learned, unless it has just been asked. The answer comes with the room's own view. */
export function inspect({ site, room }, again = false) {
  const key = JSON.stringify([site, room]);
  if (!again && (state.problem || performance.now() - inspectedAt.get(key) < INSPECTED_MS)) return;
  inspectedAt.set(key, performance.now());
  post("api/commands", { command: "inspect", site, room, by: operator() || "the console" }).catch(() => {});
}

export async function simulate(title, order) {
  try {
    toast(title, "applied", (await post("api/demo", order)).started);
  } catch (error) {
    toast(title, "refused", error.message);
  }
}
