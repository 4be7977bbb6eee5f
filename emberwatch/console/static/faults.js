// Faults, grouped by kind, with what an engineer can do about them.

import { link, may, state } from "./api.js";
import { dismissUnwatched, retire } from "./commands.js";
import { h } from "./dom.js";
import { button, empty, now } from "./parts.js";
import { count, listed, localised, mark, named, number, seconds, sentence, span, when, whereabouts } from "./words.js";

const RETIRABLE = ["silent-node", "dead-gateway", "quiet-site", "changing-names", "too-many-nodes"];
const GROUPED_FROM = 4;
const SERVICE_SHOWN = 3;

/** `counts` has the number of each kind, of which `faults` may hold only the newest. */
export function faultList(faults, counts = {}) {
  const groups = [...Map.groupBy(faults, ({ kind }) => kind)];
  return h(
    "ul.list",
    groups.map(([kind, some]) =>
      some.length < GROUPED_FROM ? some.map(faultRow) : faultGroup(kind, some, counts[kind]),
    ),
  );
}

const faultMark = ({ blinding, kind }) => mark(blinding || kind === "unwatched-room" ? "blind" : "fault");

function faultGroup(kind, faults, all) {
  const rooms = [...new Set(faults.flatMap(({ room, room_names: names }) => room ?? names))];
  const { site } = faults[0];
  return h(
    "li.group",
    { key: kind },
    faultMark(faults[0]),
    h(
      "div",
      h("strong", sentence(kind), `: ${number(all ?? faults.length)}`),
      h("p.quiet", listed(rooms, 5)),
      all &&
        may("engineer") &&
        RETIRABLE.includes(kind) &&
        button("Retire all…", () => retire({ site, kind }), "small"),
      h(
        "details",
        h("summary", "Show each"),
        h("ul.list", faults.map(faultRow)),
        all > faults.length && empty(`${number(all - faults.length)} more.`),
      ),
    ),
  );
}

/** A silence is told by when the node was last heard, since its length in the reason is that of long ago. */
function explanation({ blinding, nodes, reason, last_heard: heard }) {
  if (!blinding || !nodes) return localised({ reason }, now());
  const stated = reason.replace(/ (for \d[\d.]* \w+( \d+ \w+)?|since .*)$/, "");
  return heard ? `${stated}. Last heard ${when(heard, now())}, ${span(now() - seconds(heard))} ago` : stated;
}

function faultRow(fault) {
  const { site, room, kind, nodes, node_names: names, storeys, zones } = fault;
  const subject = kind === "dead-gateway" ? fault.gateway : (room ?? fault.node);
  const retirable = may("engineer") && RETIRABLE.includes(kind) && nodes > 0;
  const nodeRow = (node) => h("li", named(node), retirable && button("Retire…", () => retire({ site, node }), "small"));
  return h(
    "li",
    { key: fault.fault },
    faultMark(fault),
    h(
      "div",
      h("strong", sentence(kind)),
      " ",
      room && subject === room ? h("a", { href: link("room", { site, room }) }, named(room)) : named(subject),
      fault.label && [", ", named(fault.label)],
      " ",
      whereabouts({ storey: storeys.join(", "), zone: zones.join(", ") }),
      h("p.quiet", explanation(fault)),
      nodes > 1 &&
        h(
          "details",
          h("summary", `${count(nodes, "node")} in ${count(fault.rooms, "room")}`),
          h("ul.names", names.map(nodeRow), nodes > names.length && h("li", `${number(nodes - names.length)} more`)),
        ),
      retirable &&
        (nodes > 1
          ? button("Retire nodes…", () => retire({ site, fault: fault.fault }), "small")
          : button("Retire node…", () => retire({ site, node: names[0] }), "small")),
      kind === "unwatched-room" && may("engineer") && button("Stop reporting…", () => dismissUnwatched(fault), "small"),
    ),
    h("time", { title: `Raised ${when(fault.time, now())}` }, span(now() - seconds(fault.time))),
  );
}

/** Faults that belong to no one site stand on every page. */
export function serviceFaults() {
  const { service_faults: faults, accounts_error: error } = state.overview;
  const line = ({ fault, kind, reason, time }) =>
    h(
      "p.service",
      { key: fault },
      mark("fault"),
      h("span", h("strong", sentence(kind)), ` since ${when(time, now())}. `, localised({ reason }, now())),
    );
  const more = faults.slice(SERVICE_SHOWN);
  return h(
    "div",
    { role: "status" },
    faults.slice(0, SERVICE_SHOWN).map(line),
    more.length > 0 && h("details.service", h("summary", `${more.length} more faults of the service`), more.map(line)),
    error && h("p.service", mark("fault"), h("span", error)),
  );
}
