// One storey as SVG. The ground is drawn in the plan's units and moves as a whole; signs are drawn in pixels.
//
// A scene is { site, plan, picture, states, values, layer, callouts, found, names }. `callouts` are the rooms of open
// incidents, the most urgent first: { room, state, note, href, nodes, unseen, isOrigin, from }.

import { link } from "./api.js";
import { h } from "./dom.js";
import { calloutSigns, overlap, placeCallouts, placedMark, short } from "./plan-callouts.js";
import { CLOSE_ZOOM } from "./plan-camera.js";
import { STATES, measure, number } from "./words.js";

const LETTER_PX = 6.3; // the mean width of a letter of a name
const LINE_PX = 13;

const shade = ({ from, to }, value) =>
  Math.round(100 * Math.min(Math.max((value - from) / (to - from), 0), 1) ** 0.6) / 100;
const dots = (nodes) => nodes.map(({ x, y }) => `M${x} ${y}h0`).join("");

export function ground(scene) {
  const { site, plan, picture, states, values, layer, found } = scene;
  const room = ({ room: name, path, nodes }) => {
    const [state, value] = [states.get(name), values.get(name)];
    const said = value === undefined ? "" : `, ${measure(layer.channel, value)}`;
    return h(
      "a.room",
      {
        key: name,
        class: `is-${state ?? "bare"}${value === undefined ? "" : " shaded"}${found.has(name) ? " found" : ""}`,
        href: state && link("room", { site, room: name }),
        tabindex: -1,
      },
      h("title", `${name}: ${STATES[state] ?? "No node"}${said}`),
      h(path ? "path.outline" : "path.spots", {
        d: path ?? dots(nodes),
        [path ? "fill-opacity" : "stroke-opacity"]: value !== undefined && 0.85 * shade(layer, value),
      }),
    );
  };
  const isBurning = ({ room: name, path }) => path && ["alarm", "warning"].includes(states.get(name));
  const edge = ({ room: name, path }) => h("path", { d: path, class: `is-${states.get(name)}` }); // over its neighbours'
  const size = { width: plan.width, height: plan.height, preserveAspectRatio: "none" };
  return [
    picture && h("g.picture", h("rect", size), h("image", { key: picture, href: picture, ...size })),
    h("g", { key: plan.storey }, plan.rooms.map(room)),
    h("g.edges", plan.rooms.filter(isBurning).map(edge)),
    h("path.nodes", { d: dots(plan.rooms.flatMap(({ nodes }) => nodes)) }),
  ];
}

export function signs(scene, camera) {
  const { corner, scale, stage } = camera;
  const onStage = ({ x, y }) => ({ x: corner[0] + x * scale, y: corner[1] + y * scale });
  const inSight = ({ x, y }) => x > -40 && y > -20 && x < stage[0] + 40 && y < stage[1] + 20;
  const callouts = placeCallouts(scene, onStage, camera);
  const taken = [...callouts.values()];
  const alarming = new Set(scene.callouts.flatMap(({ nodes }) => nodes));
  const rooms = scene.plan.rooms.filter((room) => !callouts.has(room.room) && inSight(onStage(room)));
  return [
    hatches(scale),
    h("g", rooms.map((room) => roomSign(scene, room, onStage(room), scale, taken)).filter(Boolean)),
    h(
      "g",
      scene.plan.rooms
        .flatMap(({ nodes }) => nodes.filter(({ node }) => alarming.has(node)))
        .map((node) => h("circle.alarming", { cx: onStage(node).x, cy: onStage(node).y, r: 3.5 })),
    ),
    calloutSigns(callouts),
    scene.plan.metres_per_unit && scaleBar(scale / scene.plan.metres_per_unit, stage),
    camera.zoom > CLOSE_ZOOM && locator(scene, camera),
  ];
}

/** The whole storey in small, with the part in sight and the incidents. */
function locator({ plan, picture, callouts }, { corner, scale, stage }) {
  const small = (0.2 * Math.min(...stage) + 30) / Math.max(plan.width, plan.height);
  const whole = { width: plan.width * small, height: plan.height * small };
  const [x, y] = corner.map((at) => (-at / scale) * small);
  const [width, height] = stage.map((size) => (size / scale) * small);
  const burning = callouts.filter(({ room }) => plan.byName.has(room));
  const dot = ({ room, state }) =>
    h("circle", {
      class: `is-${state}`,
      cx: plan.byName.get(room).x * small,
      cy: plan.byName.get(room).y * small,
      r: 4,
    });
  return h(
    "svg.locator",
    { x: 8, y: 8, ...whole, "aria-hidden": "true" },
    h("rect.whole", whole),
    picture && h("g.picture", h("rect", whole), h("image", { href: picture, ...whole, preserveAspectRatio: "none" })),
    h("rect.frame", whole),
    h("rect.sight", { x, y, width, height }),
    burning.toReversed().map(dot),
  );
}

/** Rooms that are not watched are hatched, at the same pitch at any zoom. */
const hatches = (scale) =>
  h(
    "defs",
    ["blind", "unknown"].map((state) =>
      h(
        "pattern",
        {
          id: `hatch-${state}`,
          class: `is-${state}`,
          width: 8,
          height: 8,
          patternUnits: "userSpaceOnUse",
          patternTransform: `scale(${1 / scale}) rotate(45)`,
        },
        h("rect", { width: 3, height: 8 }),
      ),
    ),
  );

/** A room's mark, name and value: as much of them as fits. */
function roomSign({ site, states, values, layer, found, names }, room, { x, y }, scale, taken) {
  const state = states.get(room.room);
  const [width, height] = room.path ? [0, 1].map((axis) => (room.box[axis + 2] - room.box[axis]) * scale) : [70, 70];
  const pressing = state === "alarm" || state === "warning" || found.has(room.room);
  const marked = state && state !== "normal" && (pressing || Math.min(width, height) > 12);
  const value = values.has(room.room) && measure(layer.channel, values.get(room.room));
  let lines = [...(names || pressing ? wrapped(short(room.room), width - 4) : []), value].filter(Boolean);
  const box = () => ({
    x,
    y: y + (room.path ? 0 : 24),
    width: 4 + LETTER_PX * Math.max(...lines.map((line) => line.length)),
    height: LINE_PX * lines.length + (marked ? 16 : 0),
  });
  const fits = () => box().width < width && box().height < height && !taken.some((other) => overlap(box(), other));
  if (lines.length && !found.has(room.room) && !fits()) lines = value ? [value] : [];
  if (lines.length && !found.has(room.room) && !fits()) lines = [];
  if (!lines.length && !marked) return null;
  if (lines.length && !room.path) taken.push(box());
  const top = room.path ? y - box().height / 2 + (marked ? 16 : 0) : y + 9;
  return h(
    "a.sign",
    {
      key: room.room,
      class: `is-${state ?? "bare"}${found.has(room.room) ? " found" : ""}`,
      href: state && link("room", { site, room: room.room }),
      tabindex: marked || found.has(room.room) ? 0 : -1,
      "aria-label": `${room.room}: ${STATES[state] ?? "No node"}`,
    },
    marked && placedMark(state, x, room.path ? top - 8 : y, Math.min(14, Math.max(Math.min(width, height) - 3, 10))),
    lines.map((line, place) => h("text", { x, y: top + LINE_PX * place + 10, class: line === value && "value" }, line)),
  );
}

/** On two lines, if one is too wide. */
function wrapped(name, widthPx) {
  const gaps = [...name.matchAll(/ /g)].map(({ index }) => index);
  if (name.length * LETTER_PX < widthPx || !gaps.length) return [name];
  const [gap] = gaps.sort((a, b) => Math.abs(a - name.length / 2) - Math.abs(b - name.length / 2));
  return [name.slice(0, gap), name.slice(gap + 1)];
}

function scaleBar(pixelsPerMetre, [, height]) {
  const metres = [1, 2, 5, 10, 20, 50, 100, 200, 500].find((each) => each * pixelsPerMetre > 40);
  return (
    metres &&
    h(
      "g.scale",
      { transform: `translate(12 ${height - 10})`, "aria-hidden": "true" },
      h("path", { d: `M0 -5V0H${metres * pixelsPerMetre}V-5` }),
      h("text", { x: metres * pixelsPerMetre + 5 }, `${number(metres)} m`),
    )
  );
}
