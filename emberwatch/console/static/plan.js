// The floor plan: which storey is shown, where to go, and the controls around the drawing.

import { get, link, redraw, refine, state, withQuery } from "./api.js";
import { h } from "./dom.js";
import { believed } from "./parts.js";
import { Camera } from "./plan-camera.js";
import { ground, signs } from "./plan-layers.js";
import { STATES, badge, clock, count, delay, mark, measure, named, number, seconds, whereabouts } from "./words.js";

const LAYERS = [
  { label: "State" },
  { label: "Smoke", channel: "smoke_pct_m", from: 0.2, to: 10 },
  { label: "Heat", channel: "temperature_c", from: 22, to: 60 },
  { label: "CO", channel: "co_ppm", from: 1, to: 50 },
];
const PAUSE_MS = 120;
const FIRES_NAMED = 2;
const HIDE_NAMES = "emberwatch-hide-names";

const camera = new Camera(slide);
const watcher = new ResizeObserver(([{ contentRect }]) => {
  camera.stage = [contentRect.width, contentRect.height];
  requestAnimationFrame(redraw);
});
let drawings = {}; // of one site: { version, plans, failed }
let shown = {}; // { site, storey, announced, text }
let scene = null;
let painted = null; // where the camera stood at the last drawing
let pause = 0;
let watched = null;

const layerOf = (values) => LAYERS.find(({ channel }) => channel === values.layer) ?? LAYERS[0];
export const chosenChannel = (values) => layerOf(values).channel;

const storeyName = (storey) => (/^[-+]?\d+$/.test(storey) ? `Storey ${storey}` : (storey ?? "Other rooms"));

const incidentsAt = (site) => state.overview.incidents.filter((incident) => incident.site === site && !incident.test);

/** The site's plans by storey, or nothing while they are fetched. */
function plansOf(site, version) {
  const key = `${site} ${version}`;
  if (drawings.key !== key) {
    const mine = (drawings = { key });
    const indexed = (plan) => [plan.storey, { ...plan, byName: new Map(plan.rooms.map((room) => [room.room, room])) }];
    get("api/plans", { site })
      .then(
        (plans) => (mine.plans = new Map(plans.map(indexed))),
        () => setTimeout(() => (mine.key = null), 2000),
      )
      .then(redraw);
  }
  return drawings.plans;
}

function bringUp(storey, rooms) {
  shown.storey = storey;
  camera.follow((plan) => (plan.storey === storey ? rooms().map((room) => plan.byName.get(room)) : []).filter(Boolean));
}

function bringUpIncidents(storey) {
  const { site } = shown;
  bringUp(storey, () => incidentsAt(site).map(({ room }) => room));
}

/** A room's whole name means that room, although "Shop 1" also finds "Shop 10". */
function roomsFound({ rooms, text }) {
  const exact = rooms.filter(({ room }) => room.toLowerCase() === text.trim().toLowerCase());
  return exact.length ? exact : rooms;
}

/** A new alarm brings up its storey, and so does a new warning while there is no alarm. A search finds its room. */
function chooseStorey(view, text) {
  const storeys = view.building.storeys.map(({ storey }) => storey);
  const storeyOf = ({ storey }) => (storeys.includes(storey) ? storey : storeys.includes(null) ? null : shown.storey);
  const opening = shown.site !== view.site;
  if (opening) shown = { site: view.site, storey: storeys[0], announced: new Set(), text: "" };
  if (!storeys.includes(shown.storey)) shown.storey = storeys[0];

  if (view.text === text && text !== shown.text) {
    shown.text = text;
    const found = roomsFound(view);
    const first = found.find(({ storey }) => storey === shown.storey) ?? found[0];
    if (text && first) bringUp(storeyOf(first), () => found.slice(0, 50).map(({ room }) => room));
    else bringUpIncidents(shown.storey);
  }
  const open = incidentsAt(view.site).filter(({ muted }) => !muted);
  const keyOf = ({ incident, level, worsened }) => `${incident} ${level} ${worsened}`;
  const news = open.find(
    (each) => each.level === open[0].level && each.status === "unacknowledged" && !shown.announced.has(keyOf(each)),
  );
  shown.announced = new Set(open.map(keyOf));
  if (opening && text) return false;
  if (opening && open.length) bringUpIncidents(storeyOf(firstOf(open[0])));
  else if (news) bringUpIncidents(storeyOf(news));
  else if (opening) bringUpIncidents(shown.storey);
  return Boolean(news) && !opening;
}

/** The incident in which this one's fire was first seen, as far as it is known. */
function firstOf(incident) {
  const open = state.overview.incidents.find((each) => each.incident === incident.origin_incident);
  return open ?? state.overview.fires[incident.origin_incident]?.[0] ?? incident;
}

function calloutOf(incident, plan) {
  const fire = state.overview.fires[incident.origin_incident] ?? [];
  const place = fire.findIndex((each) => each.incident === incident.incident);
  const neighbours = plan.byName.get(incident.room)?.neighbours ?? [];
  const from = place > 0 && (fire.slice(0, place).find(({ room }) => neighbours.includes(room)) ?? fire[0]);
  const since = from && `+${delay(seconds(incident.raised) - seconds(fire[0].raised))}`;
  const elsewhere = from && from.storey && !plan.byName.has(from.room) ? ` from ${storeyName(from.storey)}` : "";
  const what = place === 0 ? "First seen" : "Since";
  return {
    room: incident.room,
    state: incident.level,
    note: from ? since + elsewhere : `${what} ${clock(seconds(incident.raised))}`,
    href: link("incident", { id: incident.incident }),
    nodes: incident.nodes ?? [],
    unseen: incident.status === "unacknowledged",
    isOrigin: place === 0,
    from: from?.room,
  };
}

function sceneOf(view, values, plan) {
  const { site, building } = view;
  const incidents = incidentsAt(site);
  const states = new Map(Object.entries(building.states).map(([room, condition]) => [room, believed(condition)]));
  for (const { room, level } of incidents.toReversed()) states.set(room, level); // these come sooner than the view
  const layer = layerOf(values);
  const current = building.channel === layer.channel && believed("normal") === "normal";
  const origins = incidents.map((incident) => ({ ...firstOf(incident), origin_incident: incident.origin_incident }));
  const callouts = [...origins.filter(({ status }) => status !== "closed"), ...incidents].map((each) =>
    calloutOf(each, plan),
  );
  const ended = origins.filter(
    ({ status, room }) => status === "closed" && !incidents.some((each) => each.room === room),
  );
  return {
    site,
    plan,
    layer,
    states,
    picture: plan.picture && withQuery("api/plans/picture", { site, storey: plan.storey, version: building.version }),
    values: new Map(current ? Object.entries(building.values) : []),
    callouts: [
      ...callouts,
      ...ended.map((each) => ({ ...calloutOf(each, plan), state: states.get(each.room) ?? "unknown" })),
    ],
    found: new Set(values.text && view.text ? roomsFound(view).map(({ room }) => room) : []),
    names: !localStorage.getItem(HIDE_NAMES),
  };
}

/** While it is panned or zoomed, the drawing only slides and stretches. It is drawn anew at each pause. */
function slide() {
  const stage = document.querySelector(".stage");
  if (!stage) return;
  camera.show(scene.plan);
  const factor = camera.scale / painted.scale;
  const [x, y] = camera.corner.map((at, axis) => at - factor * painted.corner[axis]);
  stage.firstChild.style.transform = `translate(${x}px, ${y}px) scale(${factor})`;
  clearTimeout(pause);
  pause = setTimeout(redraw, PAUSE_MS);
}

function afterDrawing() {
  const element = document.querySelector(".stage");
  element?.firstChild.style.removeProperty("transform");
  const panel = document.querySelector(".with-plan .rooms");
  panel?.style.setProperty("--above", `${panel.getBoundingClientRect().top + scrollY}px`);
  if (element === watched) return;
  watcher.disconnect();
  if ((watched = element)) watcher.observe(element);
}

function stage() {
  const { layer, names } = scene;
  camera.show(scene.plan);
  painted = { corner: camera.corner, scale: camera.scale };
  const zoom = (label, text, onclick) =>
    h("button", { type: "button", "aria-label": label, title: label, onclick }, text);
  const transform = `translate(${camera.corner}) scale(${camera.scale})`;
  const label = `Plan of ${scene.plan.storey}. The arrow keys move it, plus and minus zoom, and 0 shows all.`;
  return h(
    "div.drawing",
    { key: "drawing" },
    h(
      "div.stage",
      { class: camera.zoom > 1 && "zoomed", tabindex: 0, role: "group", "aria-label": label, ...camera.handlers },
      h("svg", h("g.ground", { transform }, ground(scene)), h("g.signs", signs(scene, camera))),
    ),
    layer.channel && h("p.shades", measure(layer.channel, layer.from), h("i"), measure(layer.channel, layer.to)),
    h(
      "div.zoom.choices",
      choice("Names", names, () => [localStorage.setItem(HIDE_NAMES, names ? "1" : ""), redraw()]),
      zoom("Zoom in", "+", () => camera.move(1.6)),
      zoom("Zoom out", "−", () => camera.move(1 / 1.6)),
      zoom("Whole storey", "Fit", () => camera.whole()),
    ),
  );
}

/** One line for each of the most urgent fires, large enough to read across a room. */
function whereToGo(site) {
  const fires = [
    ...Map.groupBy(
      incidentsAt(site).filter(({ muted }) => !muted),
      (each) => each.origin_incident,
    ).values(),
  ];
  const line = (fire) => {
    const first = firstOf(fire[0]);
    const others = fire.filter(({ room }) => room !== first.room).length;
    const storeys = new Set(fire.map(({ storey }) => storey).filter((storey) => storey && storey !== first.storey));
    return h(
      "button.go",
      {
        key: fire[0].origin_incident,
        type: "button",
        class: `is-${fire[0].level} ${fire[0].status}`,
        onclick: () => [bringUpIncidents(first.storey), refine({ list: null }), redraw()],
      },
      mark(fire[0].level),
      h("strong", named(first.room), " ", whereabouts(first)),
      h(
        "span",
        [STATES[fire[0].level], others && `, spread to ${count(others, "room")}`].filter(Boolean),
        storeys.size > 0 && [", also on ", named([...storeys].map(storeyName).join(", "))],
        first.directions && [". ", named(first.directions)],
      ),
    );
  };
  const more = fires.length - FIRES_NAMED;
  return h(
    "div.where",
    fires.slice(0, FIRES_NAMED).map(line),
    more > 0 && h("p.quiet", `and ${count(more, "other place")}`),
  );
}

function storeyButton({ storey, rooms }) {
  const counts = new Map();
  for (const [name, amount] of Object.entries(rooms))
    counts.set(believed(name), (counts.get(believed(name)) ?? 0) + amount);
  const troubles = [...counts].filter(([name]) => name !== "normal");
  const said = troubles.map(([name, amount]) => `${number(amount)} ${STATES[name].toLowerCase()}`);
  const name = storeyName(storey);
  return h(
    "button",
    {
      key: storey,
      type: "button",
      class: `is-${troubles[0]?.[0] ?? "normal"}`,
      "aria-pressed": String(storey === shown.storey),
      "aria-label": [name, ...said].join(", "),
      onclick: () => [bringUpIncidents(storey), redraw()],
    },
    named(name),
    troubles.slice(0, 2).map(([condition, amount]) => badge(condition, number(amount))),
  );
}

const choice = (label, pressed, onclick) =>
  h("button", { type: "button", "aria-pressed": String(pressed), onclick }, label);

function controls({ storeys }, values, drawn) {
  const layer = layerOf(values);
  return h(
    "div.plan-controls",
    h("div.storeys", { role: "group", "aria-label": "Storey" }, storeys.map(storeyButton)),
    drawn &&
      h(
        "div.choices",
        { role: "group", "aria-label": "What the plan shows" },
        LAYERS.map((each) => choice(each.label, each === layer, () => refine({ layer: each.channel }))),
      ),
    h(
      "div.choices",
      choice("List", Boolean(values.list), () => refine({ list: values.list ? null : "1" })),
    ),
  );
}

/** The plan of one storey. `tiles` draws the rooms that it cannot show, so that none is ever out of sight. */
export function planView(view, values, tiles) {
  const plans = plansOf(view.site, view.building.version);
  if (chooseStorey(view, values.text ?? "") && values.list) refine({ list: null });
  const plan = plans?.get(shown.storey);
  const drawn = plan?.width > 0 && !values.list;
  if (drawn) scene = sceneOf(view, values, plan);
  queueMicrotask(afterDrawing);
  const here = view.rooms.filter(({ storey }) => storey === shown.storey || values.text);
  const listed = drawn && !values.text ? here.filter(({ room }) => !plan.byName.has(room)) : here;
  return [
    whereToGo(view.site),
    controls(view.building, values, drawn),
    plan?.flawed &&
      h("p.flawed", mark("fault"), "Part of this plan is missing or misplaced. The settings’ check says why."),
    drawn && stage(),
    (listed.length > 0 || values.text) &&
      h(
        "div.beside",
        { class: drawn && "few" },
        drawn && !values.text && h("p.quiet", "Not on the plan"),
        tiles(listed),
      ),
  ];
}
