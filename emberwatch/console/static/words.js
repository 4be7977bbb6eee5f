// How names, numbers and times are written, and the mark that goes with each state.

import { h } from "./dom.js";

export const STATES = {
  alarm: "Alarm",
  warning: "Warning",
  blind: "Not watched",
  fault: "Fault",
  test: "Under test",
  maintenance: "Maintenance",
  unknown: "Unknown",
  normal: "Normal",
};
const FIRES = { flaming: "Flaming fire", smoldering: "Smouldering fire", unknown: "Possible fire" };
const DOUBTED = { ...FIRES, flaming: "Possibly flaming", smoldering: "Possibly smouldering" };
export const fireName = ({ level, fire }) => (level === "alarm" ? FIRES : DOUBTED)[fire];
export const VERDICTS = { fire: "Real fire", nuisance: "Nuisance", test: "Test" };
export const GRADES = { 1: "Very low", 2: "Low", 3: "Moderate", 4: "High", 5: "Very high" };
export const CHANNELS = {
  smoke_pct_m: { name: "Smoke", unit: "%/m", span: 1, digits: 1 },
  co_ppm: { name: "CO", unit: "ppm", span: 5, digits: 0 },
  temperature_c: { name: "Temperature", unit: "°C", span: 4, digits: 1 },
  pm25_ugm3: { name: "PM2.5", unit: "µg/m³", span: 50, digits: 0 },
  pm1_ugm3: { name: "PM1", unit: "µg/m³", span: 50, digits: 0 },
  pm10_ugm3: { name: "PM10", unit: "µg/m³", span: 50, digits: 0 },
  pm05_cm3: { name: "PM0.5 count", unit: "/cm³", span: 100, digits: 0 },
  pm1_cm3: { name: "PM1 count", unit: "/cm³", span: 100, digits: 0 },
  humidity_pct: { name: "Humidity", unit: "%", span: 10, digits: 0 },
  voc_ppb: { name: "VOC", unit: "ppb", span: 100, digits: 0 },
  h2_ppm: { name: "Hydrogen", unit: "ppm", span: 2, digits: 1 },
  co2_ppm: { name: "CO₂", unit: "ppm", span: 200, digits: 0 },
  device_alarm: { name: "Device's own alarm", unit: "", span: 1, digits: 0 },
  battery_pct: { name: "Battery", unit: "%", span: 100, digits: 0 },
};

// Each state has an outline of its own, so none depends on its colour.
const MARKS = {
  alarm: "M5 .5h6L15.5 5v6L11 15.5H5L.5 11V5zM7 3.5v6h2v-6zM7 10.7v2h2v-2z",
  warning: "M8 .8l7.8 14H.2zM7.2 5.8v4.6h1.6V5.8zM7.2 11.4V13h1.6v-1.6z",
  blind: "M1 1h14v14H1zM5.2 4L4 5.2 6.8 8 4 10.8 5.2 12 8 9.2l2.8 2.8 1.2-1.2L9.2 8 12 5.2 10.8 4 8 6.8z",
  fault: "M8 0l8 8-8 8-8-8zM4.5 7v2h7V7z",
  test: "M5 1h6v1.6h-1V6l4.6 7.4L13.7 15H2.3l-.9-1.6L6 6V2.6H5zM7.6 2.6v3.9L6 9h4L8.4 6.5V2.6z",
  maintenance: "M3 2h3.5v12H3zM9.5 2H13v12H9.5z",
  unknown:
    "M8 1.5a6.5 6.5 0 1 0 0 13 6.5 6.5 0 0 0 0-13zM8 3.2a4.8 4.8 0 1 1 0 9.6 4.8 4.8 0 0 1 0-9.6zM5.5 7.2h5v1.6h-5z",
  normal: "M6.3 13L1.8 8.5l1.5-1.5 3 3 6.4-6.4 1.5 1.5z",
};

export const mark = (state) =>
  h("svg.mark", { class: `is-${state}`, viewBox: "0 0 16 16", "aria-hidden": "true" }, h("path", { d: MARKS[state] }));

export const badge = (state, text = STATES[state]) => h("span.badge", { class: `is-${state}` }, mark(state), text);

/** A name from outside, kept from reordering the text around it. */
export const named = (name) => h("bdi", name);

/** Names with something between them, cut short. */
export const listed = (names, most = 8, all = names.length) => [
  names.slice(0, most).map((name, place) => [place > 0 && ", ", named(name)]),
  all > most && ` and ${number(all - Math.min(most, names.length))} more`,
];

/** The storey and the zone of a room, where the settings give them. */
export const whereabouts = ({ storey, zone }) =>
  (storey || zone) &&
  h("span.whereabouts", storey && ["Storey ", named(storey)], storey && zone && " · ", zone && ["Zone ", named(zone)]);

/** A room, a zone, a storey, or the part of a zone on one storey. */
export const area = ({ room, zone, storey }) =>
  room ? named(room) : [zone && ["zone ", named(zone)], zone && storey && " of ", storey && ["storey ", named(storey)]];

export const number = (value, digits = 0) =>
  (Number(value.toFixed(digits)) + 0).toLocaleString("en", { minimumFractionDigits: digits });
export const count = (amount, noun) => `${number(amount)} ${noun}${amount === 1 ? "" : "s"}`;
export const percent = (share) => `${Math.round(share * 100)}%`;
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1).replaceAll(/[-_]/g, " ");
export const sourceName = (source) =>
  ["ga-bpnn", "pso-lssvm", "svr"].includes(source) ? source.toUpperCase() : sentence(source);
export const measure = (channel, value) => `${number(value, CHANNELS[channel].digits)} ${CHANNELS[channel].unit}`;

export function readings(values, most) {
  const channels = Object.keys(CHANNELS).filter((channel) => channel in values);
  return channels.slice(0, most).map((channel) => [CHANNELS[channel].name, measure(channel, values[channel])]);
}

export const seconds = (time) => Date.parse(time) / 1000;

function formatter(options) {
  const format = new Intl.DateTimeFormat("en-GB", options);
  return (timeS) => format.format(timeS * 1000);
}
export const clock = formatter({ timeStyle: "medium" });
export const minute = formatter({ timeStyle: "short" });
export const day = formatter({ dateStyle: "medium" });
export const zone = formatter({ timeZoneName: "short", day: "numeric", month: "short" });
export const calendarDay = formatter({ weekday: "short", day: "numeric", month: "short", timeZone: "UTC" });

/** The time of day, with the date unless it is today's. */
export const when = (time, nowS) =>
  day(seconds(time)) === day(nowS) ? clock(seconds(time)) : `${day(seconds(time))}, ${clock(seconds(time))}`;

const WRITTEN_TIME = /(\d{4}-\d\d-\d\d) (\d\d:\d\d(?::\d\d)?) ([A-Z][A-Za-z]{2,4}|[+-]\d{2,4})\b/g;

/** An event's reason with its times in the page's zone, as every other time here is. */
export const localised = ({ reason, until }, nowS) =>
  reason.replaceAll(WRITTEN_TIME, (found, date, time, zoneName, at) => {
    const stated = reason.slice(0, at).endsWith("until ") && until;
    const instant = stated || (zoneName === "UTC" && `${date}T${time}Z`);
    return instant && !Number.isNaN(seconds(instant)) ? when(instant, nowS) : found;
  });

/** To the second while seconds matter. */
export function delay(lengthS) {
  const whole = Math.max(0, Math.round(lengthS));
  return whole >= 60 && whole < 600 && whole % 60 ? `${span(whole)} ${whole % 60} s` : span(whole);
}

export function span(lengthS) {
  const whole = Math.max(0, Math.floor(lengthS));
  if (whole < 60) return `${whole} s`;
  if (whole < 3600) return `${Math.floor(whole / 60)} min`;
  if (whole < 2 * 86400) return `${Math.floor(whole / 3600)} h ${Math.floor((whole % 3600) / 60)} min`;
  return count(Math.floor(whole / 86400), "day");
}
