// A node's signals and beliefs as strips over one time axis.

import { redraw, state } from "./api.js";
import { h } from "./dom.js";
import { stepping } from "./input.js";
import { empty } from "./parts.js";
import { CHANNELS, clock, measure, minute, number, percent, sourceName } from "./words.js";

const LEFT = 44;
const RIGHT = 10;
const TOP = 6;
const TIME_STEPS_S = [10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600, 86400, 604800];
const [FLAMING, SMOULDERING, , UNCERTAIN] = [0, 1, 2, 3];

/** `marks` are the moments to rule a line at: {timeS, label}. */
export function charts(chart, marks = []) {
  const times = chart.time_s;
  if (times.length < 2) return empty("There are no readings to draw.");
  const width = document.querySelector(".charts")?.clientWidth;
  if (!width) {
    requestAnimationFrame(redraw);
    return h("div.charts");
  }
  const axis = timeAxis(times, width, marks);
  const channels = Object.keys(CHANNELS).filter((channel) => channel in chart.channels && channel !== "battery_pct");
  const onpointermove = (event) =>
    pointAt(axis.timeAt(event.clientX - event.currentTarget.getBoundingClientRect().left));
  const moment = clock(times[axis.nearest]);
  return h(
    "div.charts",
    {
      ...stepping("Time on the charts", moment, axis.nearest, times.length, (row) => pointAt(times[row] ?? null)),
      onpointermove,
      onpointerdown: onpointermove,
    },
    h("p.quiet", `Values at ${moment}. Point, or use the arrow keys, for another time.`),
    markLabels(axis),
    channels.slice(0, 3).map((channel) => signalStrip(axis, channel, chart.channels[channel], 76)),
    evidenceStrip(axis, chart.evidence),
    fusedStrip(axis, chart.fused),
    timeLabels(axis),
    channels.length > 3 && [
      channels.slice(3).map((channel) => signalStrip(axis, channel, chart.channels[channel], 58)),
      timeLabels(axis),
    ],
  );
}

function pointAt(timeS) {
  state.pointer = timeS;
  redraw();
}

function timeAxis(times, width, marks) {
  const [first, last] = [times[0], Math.max(times.at(-1), times[0] + 1)];
  const scale = (width - LEFT - RIGHT) / (last - first);
  const wanted = state.pointer ?? last;
  const nearest = times.reduce(
    (best, time, row) => (Math.abs(time - wanted) <= Math.abs(times[best] - wanted) ? row : best),
    0,
  );
  const step = TIME_STEPS_S.find((each) => each * scale > 80) ?? last - first;
  return {
    times,
    width,
    nearest,
    step,
    x: (timeS) => Math.min(width - RIGHT, LEFT + (timeS - first) * scale),
    timeAt: (x) => first + (x - LEFT) / scale,
    ticks: multiples(step, first, last),
    marks: marks.filter(({ timeS }) => timeS >= first && timeS <= last + 60),
  };
}

function multiples(step, low, high) {
  const first = Math.ceil(low / step - 1e-9);
  return Array.from({ length: Math.floor(high / step + 1e-9) - first + 1 }, (_, place) => (first + place) * step);
}

/** Runs of rows with values. A silence of several usual intervals is drawn as a gap, not as a line. */
function runs(times, values) {
  const rows = values.flatMap((value, row) => (value == null ? [] : [row]));
  const gap = (place) => (rows[place] === undefined || place < 1 ? 0 : times[rows[place]] - times[rows[place - 1]]);
  const found = [];
  rows.forEach((row, place) => {
    if (!place || gap(place) > Math.max(60, 5 * gap(place - 1), 5 * gap(place + 1))) found.push([]);
    found.at(-1).push(row);
  });
  return found;
}

const points = (axis, y, values, rows) =>
  rows.map((row) => `${axis.x(axis.times[row]).toFixed(1)},${y(values[row]).toFixed(1)}`);

const line = (axis, y, values, kind) =>
  h("path.line", {
    class: kind,
    d: runs(axis.times, values)
      .map((rows) => `M${points(axis, y, values, rows).join("L")}h0`)
      .join(""),
  });

function area(axis, y, lower, upper, kind) {
  const outline = (rows) => [...points(axis, y, upper, rows), ...points(axis, y, lower, rows).reverse()];
  return h("path.area", {
    class: kind,
    d: runs(axis.times, upper)
      .map((rows) => `M${outline(rows).join("L")}z`)
      .join(""),
  });
}

function strip(axis, { title, key, ticks, label, height }, draw) {
  const [low, high] = [ticks[0], ticks.at(-1)];
  const y = (value) => TOP + (height - 2 * TOP) * (1 - (value - low) / (high - low));
  const rule = (kind, timeS) => h("line", { class: kind, x1: axis.x(timeS), x2: axis.x(timeS), y1: 0, y2: height });
  return h(
    "figure",
    h("figcaption", h("strong", title), key),
    h(
      "svg",
      { width: axis.width, height, role: "img", "aria-label": `${title} over time` },
      ticks.map((tick) => [
        h("line.grid", { x1: LEFT, x2: axis.width - RIGHT, y1: y(tick), y2: y(tick) }),
        h("text", { x: LEFT - 6, y: y(tick) + 4, "text-anchor": "end" }, label(tick)),
      ]),
      draw(y),
      axis.marks.map(({ timeS }) => rule("moment", timeS)),
      state.pointer !== null && rule("pointer", axis.times[axis.nearest]),
    ),
  );
}

const valueAt = (axis, values) => values.slice(0, axis.nearest + 1).findLast((value) => value != null);

function signalStrip(axis, channel, values, height) {
  const { name, unit, span } = CHANNELS[channel];
  const known = values.filter((value) => value != null);
  const low = channel === "temperature_c" ? Math.min(...known) : Math.max(0, Math.min(...known));
  const high = Math.max(...known, low + span); // a least span, so that noise is not drawn as if it were an event
  const decade = 10 ** Math.floor(Math.log10((high - low) / 2));
  const step = [1, 2, 5, 10].map((factor) => factor * decade).find((each) => (high - low) / each <= 3);
  const ticks = multiples(step, Math.floor(low / step) * step, Math.ceil(high / step) * step);
  const value = valueAt(axis, values);
  const key = h("span", value == null ? unit : measure(channel, value));
  const label = (tick) => (tick >= 10_000 ? `${number(tick / 1000)}k` : number(tick, step < 1 ? 1 : 0));
  return strip(axis, { title: name, key, ticks, label, height }, (y) => line(axis, y, values));
}

const SHARES = { ticks: [0, 0.5, 1], label: percent, height: 92 };
const sum = (a, b) => a.map((value, row) => (value == null || b[row] == null ? null : value + b[row]));

function legend(axis, sample, name, values) {
  const value = valueAt(axis, values);
  return h("span.legend", h("svg", { width: 22, height: 10 }, sample), name, value != null && ` ${percent(value)}`);
}

function evidenceStrip(axis, evidence) {
  const series = Object.entries(evidence).map(([source, masses]) => [
    source,
    sum(masses[FLAMING], masses[SMOULDERING]),
  ]);
  const key = series.map(([source, values]) =>
    legend(axis, h("path.line", { class: `model ${source}`, d: "M1,5H21" }), sourceName(source), values),
  );
  return strip(axis, { ...SHARES, title: "Each model's belief in a fire", key }, (y) =>
    series.map(([source, values]) => line(axis, y, values, `model ${source}`)),
  );
}

function fusedStrip(axis, fused) {
  const fire = sum(fused[FLAMING], fused[SMOULDERING]);
  const layers = [
    ["flaming", "Flaming", fused[FLAMING], fire.map(() => 0), fused[FLAMING]],
    ["smouldering", "Smouldering", fused[SMOULDERING], fused[FLAMING], fire],
    ["uncertain", "Uncertain", fused[UNCERTAIN], fire, sum(fire, fused[UNCERTAIN])],
  ];
  const key = layers.map(([kind, name, values]) =>
    legend(axis, h("path.area", { class: kind, d: "M0,0H22V10H0z" }), name, values),
  );
  const hatching = h(
    "pattern",
    { id: "hatching", width: 5, height: 5, patternUnits: "userSpaceOnUse", patternTransform: "rotate(45)" },
    h("rect", { width: 2.5, height: 5 }),
  );
  return strip(axis, { ...SHARES, title: "Fused belief", key }, (y) => [
    hatching,
    layers.map(([kind, , , lower, upper]) => area(axis, y, lower, upper, kind)),
    line(axis, y, fire),
  ]);
}

/** Labels go left of their lines, on the first of three rows that has room. */
function markLabels(axis) {
  const ends = [-Infinity, -Infinity, -Infinity];
  const labels = axis.marks.map(({ timeS, label }) => {
    const x = axis.x(timeS);
    const room = label.length * 7 + 8;
    const row = ends.findIndex((end) => x - room > end);
    if (row < 0) return null;
    ends[row] = Math.max(x, room);
    return [
      h("text.moment", { x: ends[row] - 4, y: 12 + 14 * row, "text-anchor": "end" }, label),
      h("line.moment", { x1: x, x2: x, y1: 2 + 14 * row, y2: 60 }),
    ];
  });
  const rows = Math.max(1, ends.filter(Number.isFinite).length);
  return labels.length > 0 && h("svg", { width: axis.width, height: 14 * rows + 4 }, labels);
}

const timeLabels = (axis) =>
  h(
    "svg",
    { width: axis.width, height: 20 },
    axis.ticks
      .filter((tick) => axis.x(tick) < axis.width - 24)
      .map((tick) =>
        h("text", { x: axis.x(tick), y: 12, "text-anchor": "middle" }, (axis.step < 60 ? clock : minute)(tick)),
      ),
  );
