// The first page: open incidents, then one site's rooms, faults and risk.

import { link, state } from "./api.js";
import { h } from "./dom.js";
import { faultList } from "./faults.js";
import { incidentsPanel } from "./incidents.js";
import { empty, noticeList, now, panel } from "./parts.js";
import { chosenChannel } from "./plan.js";
import { riskPanel } from "./risk.js";
import { roomCounts, roomsPanel, total } from "./rooms.js";
import { testRow } from "./walk-test.js";
import { STATES, count, mark, named, when } from "./words.js";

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
  source: (values) =>
    chosenSite(values) && [
      "api/site",
      { site: chosenSite(values).site, text: values.text, channel: chosenChannel(values) },
    ],
  subject: (values) => values.site,
  standsAlone: true,
  draw(view, values) {
    const site = chosenSite(values);
    const known = view && view.site === site?.site;
    const withPlan = Boolean(known && view.building.version);
    const lists = [incidentsPanel(), state.overview.sites.length > 1 && sitesPanel(site)];
    return h(
      "main.overview",
      { class: withPlan && "with-plan" },
      h("div.column", !withPlan && lists, known && roomsPanel(site, view, values)),
      h(
        "div.column",
        withPlan && lists,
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

function faultsPanel(site, { faults, fault_counts: counts }) {
  return panel(
    "faults",
    ["Faults", state.overview.sites.length > 1 && [" at ", named(site.site)]],
    h("span.quiet", site.faults || null),
    faults.length ? faultList(faults, counts) : empty(state.problem ? "Unknown." : "None."),
  );
}
