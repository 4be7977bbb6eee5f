// Today's fire-risk grade with its reasons, and the month before it.

import { redraw } from "./api.js";
import { h } from "./dom.js";
import { stepping } from "./input.js";
import { empty, panel } from "./parts.js";
import { GRADES, calendarDay, count, percent, seconds } from "./words.js";

const DAYS_BEFORE = 30;
const DAYS_AHEAD = 3;
const BAR = 10;
const STEP = 9;

let pointedAt = null;

function point(date) {
  pointedAt = date ?? null;
  redraw();
}

export function riskPanel({ grades, today }) {
  const ungraded = "No grade yet.";
  if (!grades.length) return panel("risk", "Fire risk", null, empty(ungraded));
  const byDate = new Map(grades.map((grade) => [grade.date, grade]));
  const dates = Array.from({ length: DAYS_BEFORE + 1 + DAYS_AHEAD }, (_, place) =>
    new Date(Date.parse(today) + (place - DAYS_BEFORE) * 86_400_000).toISOString().slice(0, 10),
  );
  const date = pointedAt ?? today;
  const shown = byDate.get(date);
  const label = date === today ? "Today" : calendarDay(seconds(date));
  const said = `${label}: ${GRADES[shown?.grade] ?? "no grade"}`;
  function onpointermove({ clientX, currentTarget }) {
    const { left, width } = currentTarget.getBoundingClientRect();
    point(dates[Math.floor(((clientX - left) / width) * dates.length)]);
  }
  return panel(
    "risk",
    "Fire risk",
    h("span.quiet", "Advice only: it never changes an alarm"),
    h(
      "div.body",
      h(
        "div.grade",
        h("span.figure", { class: `grade-${shown?.grade}` }, shown?.grade ?? "–"),
        h(
          "div",
          h("strong", GRADES[shown?.grade] ?? "No grade"),
          h("p.quiet", label, shown?.grade && `, grade ${shown.grade} of 5${shown.final ? "" : ", provisional"}`),
        ),
      ),
      h(
        "svg.days",
        {
          viewBox: `0 0 ${dates.length * BAR} ${5 * STEP + 16}`,
          ...stepping("Day of the risk grade", said, dates.indexOf(date), dates.length, (place) => point(dates[place])),
          onpointerdown: onpointermove,
          onpointermove,
        },
        dates.map((each, place) => dayBar(each, byDate.get(each), place, each === date)),
        h("text", { x: 0, y: 5 * STEP + 13 }, calendarDay(seconds(dates[0]))),
        h("text", { x: (DAYS_BEFORE + 0.5) * BAR, y: 5 * STEP + 13, "text-anchor": "middle" }, "Today"),
      ),
      shown && parts(shown),
      h("p", { class: shown?.concerns?.length && "quiet" }, shown?.reason ?? "No factors have come for this day."),
      shown?.operations && h("p.quiet", operations(shown.operations)),
    ),
  );
}

/** The day's grade is the worse of these two. Grades that were stored before there were two have neither. */
function parts({ model_grade: learned, rules_grade: ruled, concerns: [first, ...later] }) {
  const part = (name, grade) => h("div", h("dt", name), h("dd", grade ? `${grade} ${GRADES[grade]}` : "No grade"));
  return [
    (learned || ruled) &&
      h("dl.parts", part("Weather and factors (learned)", learned), part("How the site is run (rules)", ruled)),
    first && h("p.first", h("strong", "Do first: "), first.action),
    later.length > 0 &&
      h(
        "details",
        h("summary", `${later.length} more to do`),
        later.map(({ action }) => h("p", action)),
      ),
  ];
}

/** A block for each step of the grade, hollow while it is provisional. */
function dayBar(date, grade, place, chosen) {
  const block = (step) =>
    h("rect.block", { x: place * BAR + 1.5, y: (4 - step) * STEP + 1, width: BAR - 3, height: STEP - 2 });
  return h(
    "g.day",
    { class: `grade-${grade?.grade} ${grade?.final ? "" : "provisional"}` },
    h("rect.slot", { class: chosen && "chosen", x: place * BAR, y: 0, width: BAR, height: 5 * STEP + 2 }),
    Array.from({ length: grade?.grade ?? 0 }, (_, step) => block(step)),
  );
}

function operations({
  watched_share: watched,
  open_faults: faults,
  rooms_in_maintenance: maintained,
  most_warned_rooms: warned,
}) {
  const most = warned.map(({ room, warnings }) => `${room} (${warnings})`).join(", ");
  return (
    `Watched for ${percent(watched)} of the day; ${count(faults, "open fault")}; ` +
    `${count(maintained.length, "room")} in maintenance.${most && ` Most warnings: ${most}.`}`
  );
}
