// A site's rooms: on its floor plan, or as tiles by storey and zone.

import { link, may, refine } from "./api.js";
import { endMaintenance, maintain } from "./commands.js";
import { h } from "./dom.js";
import { believed, button, empty, panel } from "./parts.js";
import { planView } from "./plan.js";
import { STATES, badge, count, mark, named, number, readings, whereabouts } from "./words.js";

const COUNTED = { alarm: "in alarm", warning: "in warning", fault: "with a fault", maintenance: "in maintenance" };

export const total = (counts) => Object.values(counts).reduce((sum, amount) => sum + amount, 0);

export function roomCounts({ rooms }) {
  const shown = { ...rooms, normal: 0 };
  shown[believed("normal")] = (shown[believed("normal")] ?? 0) + (rooms.normal ?? 0);
  return Object.entries(shown)
    .filter(([, amount]) => amount)
    .map(([name, amount]) => badge(name, `${number(amount)} ${COUNTED[name] ?? STATES[name].toLowerCase()}`));
}

export function roomsPanel(site, view, values) {
  const filter = h("input", {
    type: "search",
    placeholder: "Find a room",
    "aria-label": "Find a room",
    value: values.text,
    oninput: ({ target }) => refine({ text: target.value }),
  });
  const unlisted = view.rooms_found - view.rooms.length;
  const listing = (rooms) => [
    areas(view, rooms),
    !view.rooms.length && empty(values.text ? "No room has that in its name." : "No room has reported yet."),
    unlisted > 0 && empty(`${number(unlisted)} more. Type a name to find one.`),
  ];
  return panel(
    "rooms",
    [count(total(site.rooms), "room"), " at ", named(site.site)],
    [h("span.counts", roomCounts(site)), filter],
    (view.building.version && planOrNothing(view, values, listing)) || h("div.beside", listing(view.rooms)),
  );
}

/** A plan that fails to draw must not take the incidents beside it along. */
function planOrNothing(...parts) {
  try {
    return planView(...parts);
  } catch (error) {
    reportError(error);
    return null;
  }
}

/** Whether a command for one room's storey and zone would also reach the other room. */
const covers = (room, other) => ["storey", "zone"].every((key) => !room[key] || room[key] === other[key]);

/** Tiles under their storey and zone, in the building's order. Areas with an incident come first. */
function areas({ site, building }, rooms) {
  if (!rooms.some(({ storey, zone }) => storey || zone)) return tiles(site, rooms);
  const storeys = building.storeys.map(({ storey }) => storey);
  const rank = ([{ state }]) => ({ alarm: 0, warning: 1 })[state] ?? 2;
  const order = (a, b) =>
    rank(a) - rank(b) ||
    storeys.indexOf(a[0].storey) - storeys.indexOf(b[0].storey) ||
    (a[0].zone ?? "").localeCompare(b[0].zone ?? "", "en", { numeric: true });
  const groups = Map.groupBy(rooms, ({ storey, zone }) => JSON.stringify([storey, zone]));
  const area = ([key, members]) => {
    const [{ storey, zone }] = members;
    const resting = members.every(({ state }) => state === "maintenance");
    const action = resting
      ? button("End maintenance", () => endMaintenance({ site, storey, zone }), "small")
      : button("Maintenance…", () => maintain({ site, storey, zone }), "small");
    const name = whereabouts({ storey, zone });
    const whole = name && [...groups.values()].every(([other]) => other === members[0] || !covers(members[0], other));
    const heading = h("div.area-name", h("h3", name || "Other rooms"), whole && may("operator") && action);
    return h("section", { key }, heading, tiles(site, members));
  };
  return h("div.areas", [...groups].sort(([, a], [, b]) => order(a, b)).map(area));
}

function tiles(site, rooms) {
  const detailed = rooms.filter((room) => room.readings).map((room) => roomTile(site, room));
  const brief = rooms.filter((room) => !room.readings).map((room) => roomTile(site, room));
  return [detailed.length > 0 && h("div.tiles", detailed), brief.length > 0 && h("div.tiles.brief", brief)];
}

function roomTile(site, { room, state, readings: values }) {
  const condition = believed(state);
  const current = values && !["blind", "unknown"].includes(condition) && believed("normal") === "normal";
  const figures = current && readings(values, condition === "normal" ? 3 : 1).map(([, text]) => h("span", text));
  const title = `${room}: ${STATES[condition]}`;
  return h(
    "a.tile",
    { key: room, class: `is-${condition}`, href: link("room", { site, room }), title },
    h("span.name", condition !== "normal" && mark(condition), named(room)),
    values && h("span.figures", condition !== "normal" && h("strong", STATES[condition]), figures),
  );
}
