// The plates that name the rooms of open incidents on a plan, and the arrows of a fire's spread. All in pixels.

import { h } from "./dom.js";
import { STATES, mark, measure } from "./words.js";

const MOST_CALLOUTS = 24; // further rooms have only their mark
const LONGEST_NAME = 26;
const BUTTONS_PX = [200, 56]; // the corner of the stage that its buttons take
const POINT_PX = 36; // the size of a room with no outline
const WAYS = [[0, -1], [0, 1], [1, 0], [-1, 0], [1, -1], [-1, -1], [1, 1], [-1, 1], [0, -2], [0, 2], [0, -3], [0, 3]]; // prettier-ignore

const ruler = document.createElement("canvas").getContext("2d");

function textWidth(text, font) {
  ruler.font = `${font} ${getComputedStyle(document.body).fontFamily}`;
  return ruler.measureText(text.replace(/\d/g, "0")).width;
}

export const short = (name) => (name.length > LONGEST_NAME ? `${name.slice(0, LONGEST_NAME - 1)}…` : name);

/** The area that two boxes share. A box is { x, y, width, height }, with x and y at its middle. */
export function overlap(a, b) {
  const shared = (at, size) =>
    Math.max(0, Math.min(a[size], b[size], (a[size] + b[size]) / 2 - Math.abs(a[at] - b[at])));
  return shared("x", "width") * shared("y", "height");
}

export function placedMark(state, x, y, size) {
  const { attributes, ...rest } = mark(state);
  return h(
    "g",
    { transform: `translate(${x - size / 2} ${y - size / 2}) scale(${size / 16})`, class: attributes.class },
    rest.children,
  );
}

/** Each in its room if it fits, else where it hides least of the fire. One out of sight waits at the stage's edge. */
export function placeCallouts({ plan, callouts, values, layer }, onStage, { stage, scale }) {
  const size = Math.min(Math.max(stage[0] / 1100, 0.82), 1.8); // small on a phone, large on a wall
  const wanted = new Map();
  for (const callout of callouts) {
    const room = plan.byName.get(callout.room);
    if (!room || wanted.has(callout.room) || wanted.size === MOST_CALLOUTS) continue;
    const spot = onStage((!room.path && room.nodes.find(({ node }) => callout.nodes.includes(node))) || room);
    const [width, height] = [0, 1].map((axis) =>
      room.path ? (room.box[axis + 2] - room.box[axis]) * scale : POINT_PX,
    );
    wanted.set(callout.room, { ...callout, area: { ...spot, width, height } });
  }
  const areas = [...wanted.values()].map(({ area }) => area);
  const taken = [{ x: stage[0], y: stage[1], width: 2 * BUTTONS_PX[0], height: 2 * BUTTONS_PX[1] }];
  const within = (at, length, axis) => Math.min(Math.max(at, length / 2 + 3), stage[axis] - length / 2 - 3);
  const hidden = (place, boxes) => boxes.reduce((sum, box) => sum + overlap(place, box), 0);

  for (const callout of wanted.values()) {
    const { room, area } = callout;
    const note = values.has(room) ? measure(layer.channel, values.get(room)) : callout.note;
    const plate = [42 + Math.max(textWidth(short(room), "700 14px"), textWidth(note, "11.5px")), 38];
    const [width, height] = plate.map((length) => size * (length + 10));
    const fits = area.width > 0.6 * width && area.height > height;
    const at = ([across, down]) => ({
      x: within(area.x + (across * (area.width + width)) / 2, width, 0),
      y: within(area.y + (Math.sign(down) * (area.height - height)) / 2 + down * height, height, 1),
      width,
      height,
    });
    const others = areas.filter((other) => other !== area || !fits);
    const cost = (place) =>
      20 * hidden(place, taken) + hidden(place, others) + 10 * Math.hypot(place.x - area.x, place.y - area.y);
    const home = fits && !hidden(at([0, 0]), taken);
    const place = home ? at([0, 0]) : WAYS.map(at).reduce((best, next) => (cost(next) < cost(best) ? next : best));
    taken.push(place);
    Object.assign(callout, place, { note, plate, size, anchor: home ? place : { ...area, width: 14, height: 14 } });
  }
  return wanted;
}

export function calloutSigns(placed) {
  const callouts = [...placed.values()];
  return h(
    "g",
    h("path.leader", { d: callouts.map(({ x, y, area }) => `M${x} ${y}L${area.x} ${area.y}`).join("") }),
    h(
      "g",
      callouts.map(({ isOrigin, area }) => isOrigin && h("circle.source", { cx: area.x, cy: area.y, r: 6 })),
    ),
    h(
      "g",
      callouts.map(({ from, anchor }) => placed.has(from) && arrow(placed.get(from).anchor, anchor)),
    ),
    h("g", callouts.map(calloutSign)),
  );
}

function calloutSign({ room, state, note, href, unseen, isOrigin, x, y, size, plate: [width, height] }) {
  const [left, top] = [-width / 2, -height / 2];
  const classes = [`is-${state}`, unseen && "unseen", isOrigin && "origin"].filter(Boolean).join(" ");
  return h(
    "a.callout",
    {
      key: room,
      class: classes,
      href,
      transform: `translate(${x} ${y}) scale(${size})`,
      "aria-label": `${STATES[state]} in ${room}. ${note}`,
    },
    isOrigin && h("rect.ring", { x: left - 4, y: top - 4, width: width + 8, height: height + 8, rx: 9 }),
    h("rect.plate", { x: left, y: top, width, height, rx: 6 }),
    placedMark(state, left + 17, 0, 19),
    h("text.name", { x: left + 32, y: -2 }, short(room)),
    h("text", { x: left + 32, y: 12 }, note),
  );
}

function arrow(from, to) {
  const [across, down] = [to.x - from.x, to.y - from.y];
  const length = Math.hypot(across, down);
  const clear = ({ width, height }) => length * Math.min(width / 2 / Math.abs(across), height / 2 / Math.abs(down));
  const [start, end] = [clear(from), length - clear(to)];
  const turn = `translate(${from.x} ${from.y}) rotate(${(Math.atan2(down, across) * 180) / Math.PI})`;
  return (
    end - start > 11 &&
    h("path.arrow", { transform: turn, d: `M${start} -1.7H${end - 11}V-7L${end} 0L${end - 11} 7V1.7H${start}Z` })
  );
}
