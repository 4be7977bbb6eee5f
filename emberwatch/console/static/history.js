// Searching past and open incidents.

import { refine, withQuery } from "./api.js";
import { field } from "./dialog.js";
import { h } from "./dom.js";
import { incidentTable } from "./incidents.js";
import { empty, now, panel, reportLink } from "./parts.js";
import { VERDICTS, count } from "./words.js";

/** The start of a day in the browser's zone, in which the page shows its times. */
function midnight(date, daysLater) {
  const time = new Date(`${date}T00:00`);
  time.setDate(time.getDate() + daysLater);
  return time.toJSON();
}

const PLACES = { site: "Site", storey: "Storey", zone: "Zone", room: "Room" }; // the widest first

const search = ({ text, site, storey, zone, room, level, outcome, from, to }) => ({
  text,
  site,
  storey,
  zone,
  room,
  level,
  outcome,
  since: midnight(from, 0),
  before: midnight(to, 1),
});

/** The chosen days, or else the last thirty. */
function period({ site, from, to }) {
  const last = to || new Date(now() * 1000).toLocaleDateString("sv");
  return { site, from: from || new Date(Date.parse(last) - 29 * 86_400_000).toISOString().slice(0, 10), to: last };
}

export const historyPage = {
  source: (values) => ["api/history", search(values)],
  subject: () => "",
  draw({ incidents, found, choices }, values) {
    const oninput = ({ target }) => refine({ [target.name]: target.value });
    const input = (name, type, placeholder) => h("input", { name, type, placeholder, value: values[name], oninput });
    const select = (name, options) =>
      h(
        "select",
        { name, oninput },
        [["", "Any"], ...options].map(([value, label]) =>
          h("option", { key: value, value, selected: value === (values[name] ?? "") }, label),
        ),
      );
    const place = ([name, label]) => {
      const names = [...new Set([...choices[name], values[name]])].filter(Boolean);
      return (
        names.length > 0 &&
        field(
          label,
          select(
            name,
            names.map((each) => [each, each]),
          ),
        )
      );
    };
    const save = h("a.button", { href: withQuery("api/history.csv", search(values)), download: true }, "Save as CSV");
    return h(
      "main",
      panel(
        "history",
        count(found, "incident"),
        h("div.actions", reportLink("Period report", "period", period(values)), save),
        h(
          "div.filters",
          field("Search", input("text", "search", "Room, site, node, person or cause")),
          Object.entries(PLACES).map(place),
          field("Level", select("level", Object.entries({ alarm: "Alarm", warning: "Warning" }))),
          field("Outcome", select("outcome", Object.entries({ open: "Still open", ...VERDICTS }))),
          field("From", input("from", "date")),
          field("To", input("to", "date")),
        ),
        found ? incidentTable(incidents) : empty("No incident matches."),
        found > incidents.length && empty(`These are the newest ${incidents.length}. The CSV file has them all.`),
      ),
    );
  },
};
