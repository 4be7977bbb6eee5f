// The first page: open incidents, then one site's rooms, faults and risk.

import { link, refine, state } from "./api.js";
import { h } from "./dom.js";
import { faultList } from "./faults.js";
import { incidentsPanel } from "./incidents.js";
import { believed, empty, noticeList, now, panel } from "./parts.js";
import { riskPanel } from "./risk.js";
import { testRow } from "./walk-test.js";
import { STATES, badge, count, mark, named, number, readings, when } from "./words.js";

const COUNTED = { alarm: "in alarm", warning: "in warning", fault: "with a fault", maintenance: "in maintenance" };

const total = (counts) => Object.values(counts).reduce((sum, amount) => sum + amount, 0);
const worst = (site) => Object.keys(site.rooms)[0] ?? "unknown";

let firstChoice = null;

/** The site that was asked for. Otherwise the one most in need when the page opened, so that it does not jump. */
function chosenSite(values) {
  const order = Object.keys(STATES);
  const { sites } = state.overview;
  const find = (name) => sites.find(({ site }) => site === name);
  firstChoice =
    find(firstChoice?.site) ?? [...sites].sort((a, b) => order.indexOf(worst(a)) - order.indexOf(worst(b)))[0];
  return find(values.site) ?? firstChoice;
}

export const overviewPage = {
  source: (values) => chosenSite(values) && ["api/site", { site: chosenSite(values).site, text: values.text }],
  subject: (values) => values.site,
  standsAlone: true,
  draw(view, values) {
    const site = chosenSite(values);
    const known = view && view.site === site?.site;
    return h(
      "main.overview",
      h(
        "div.column",
        incidentsPanel(),
        state.overview.sites.length > 1 && sitesPanel(site),
        known && roomsPanel(site, view, values),
      ),
      h(
        "div.column",
        known && [
          siteWidePanel(view.site_wide),
          view.walk_tests.length > 0 &&
            panel("tests", "Walk tests", null, h("ul.list.plain", view.walk_tests.map(testRow))),
          faultsPanel(site, view),
          riskPanel(view),
          view.notices.length > 0 && panel("notices", "Recent actions", null, noticeList(view.notices.slice(0, 5))),
        ],
      ),
    );
  },
};

const siteWidePanel = (notices) =>
  notices.length > 0 &&
  panel(
    "site-wide",
    "Across the site",
    null,
    h(
      "ul.list",
      notices.map(({ id, reason, time }) =>
        h("li", { key: id }, mark("warning"), reason, h("time", when(time, now()))),
      ),
    ),
  );

function roomCounts({ rooms }) {
  const shown = { ...rooms, normal: 0 };
  shown[believed("normal")] = (shown[believed("normal")] ?? 0) + (rooms.normal ?? 0);
  return Object.entries(shown)
    .filter(([, amount]) => amount)
    .map(([name, amount]) => badge(name, `${number(amount)} ${COUNTED[name] ?? STATES[name].toLowerCase()}`));
}

function sitesPanel(chosen) {
  return h(
    "nav.sites",
    { "aria-label": "Sites" },
    state.overview.sites.map((site) =>
      h(
        "a",
        { key: site.site, href: link("", { site: site.site }), "aria-current": site === chosen && "true" },
        h("strong", named(site.site)),
        h(
          "span.quiet",
          site.grade ? `Risk ${site.grade} of 5` : "No risk grade",
          site.faults > 0 && ` · ${count(site.faults, "fault")}`,
        ),
        h("span.counts", roomCounts(site)),
      ),
    ),
  );
}

function roomsPanel(site, view, values) {
  const filter = h("input", {
    type: "search",
    placeholder: "Find a room",
    "aria-label": "Find a room",
    value: values.text,
    oninput: ({ target }) => refine({ text: target.value }),
  });
  const rooms = view.rooms.map((room) => ({ ...room, state: believed(room.state) }));
  const tiles = (list) => list.map((room) => roomTile(site.site, room));
  const detailed = rooms.filter((room) => room.readings);
  const brief = rooms.filter((room) => !room.readings);
  const unlisted = view.rooms_found - rooms.length;
  return panel(
    "rooms",
    [count(total(site.rooms), "room"), " at ", named(site.site)],
    [h("span.counts", roomCounts(site)), filter],
    detailed.length > 0 && h("div.tiles", tiles(detailed)),
    brief.length > 0 && h("div.tiles.brief", tiles(brief)),
    !rooms.length && empty(values.text ? "No room has that in its name." : "No room has reported yet."),
    unlisted > 0 && empty(`${number(unlisted)} more. Type a name to find one.`),
  );
}

function roomTile(site, { room, state: condition, readings: values }) {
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

function faultsPanel(site, { faults, fault_counts: counts }) {
  return panel(
    "faults",
    ["Faults", state.overview.sites.length > 1 && [" at ", named(site.site)]],
    h("span.quiet", site.faults || null),
    faults.length ? faultList(faults, counts) : empty(state.problem ? "Unknown." : "None."),
  );
}
