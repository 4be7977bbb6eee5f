// Pieces that several pages share.

import { link, may, refine, state, withQuery } from "./api.js";
import { endMaintenance, maintain } from "./commands.js";
import { h } from "./dom.js";
import { localised, mark, named, sentence, when } from "./words.js";

export const now = () => state.overview.now_s;

/** No room is called normal on the strength of news that may be old. */
export const believed = (condition) =>
  condition === "normal" && (state.viewError || (state.problem && !state.problem.partial)) ? "unknown" : condition;

export const panel = (name, title, extra, ...body) =>
  h("section.panel", { class: name }, h("header", h("h2", title), extra), body);

export const button = (label, onclick, kind) => h("button", { type: "button", class: kind, onclick }, label);

export const empty = (text) => h("p.empty", text);

export const table = (headings, rows) =>
  h(
    "div.scrolls",
    h(
      "table.rows",
      h(
        "thead",
        h(
          "tr",
          headings.map((heading) => h("th", heading)),
        ),
      ),
      h("tbody", rows),
    ),
  );

/** Where there are accounts, a name that was only typed must not pass for one of them. */
export const person = (name, verified) => [named(name), state.overview.accounts && !verified && " (not verified)"];

export const whereLink = ({ site, room, storey }) =>
  storey && h("a.button", { href: link("", { site, text: room }) }, "Show where");

export const maintenanceButton = (place, maintenance) =>
  may("operator") &&
  (maintenance
    ? button("End maintenance", () => endMaintenance(place))
    : button("Maintenance…", () => maintain(place)));

export const maintenanceNote = (notice) =>
  notice &&
  h(
    "p.note",
    mark("maintenance"),
    h(
      "span",
      `In maintenance until ${when(notice.until, now())}`,
      notice.by && [", set by ", person(notice.by, notice.verified)],
    ),
  );

export const noticeList = (notices) =>
  h(
    "ul.list.plain",
    notices.map((notice) =>
      h(
        "li",
        { key: notice.id },
        h(
          "div",
          h("strong", sentence(notice.command ?? notice.kind), notice.applied === false && " refused"),
          notice.room && [" in ", named(notice.room)],
          notice.by && [" by ", person(notice.by, notice.verified)],
          h("p.quiet", localised(notice, now())),
        ),
        h("time", when(notice.time, now())),
      ),
    ),
  );

export const nodeChoice = (nodes, chosen) =>
  nodes.length > 1
    ? h(
        "select",
        { key: chosen, "aria-label": "Node", onchange: ({ target }) => refine({ node: target.value }) },
        nodes.slice(0, 200).map((node) => h("option", { value: node, selected: node === chosen }, node)),
      )
    : h("span.quiet", chosen && ["Node ", named(chosen)]);

/** A report opens in a tab of its own, so that this one goes on showing alarms. */
export const reportLink = (label, report, query) =>
  h("a.button", { href: withQuery(`api/reports/${report}`, query), target: "_blank" }, label);
