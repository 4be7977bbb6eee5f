// The walk test, for the phone in an engineer's hand: start one, see its nodes tick off, end it, and read its record.

import { link, may, refine, state } from "./api.js";
import { caution, confirmed, hoursField, inHours, whyField } from "./commands.js";
import { field, nameField, valuesOf } from "./dialog.js";
import { h } from "./dom.js";
import { button, empty, now, panel, person, reportLink } from "./parts.js";
import { signInLink } from "./session.js";
import { send, toast } from "./toasts.js";
import { area, badge, count, mark, named, number, seconds, sentence, span, when } from "./words.js";

const LONGEST_HOURS = 12;
const NODES_SHOWN = 500;

const siteOf = (values) => values.site ?? state.overview.sites[0]?.site;

export const walkTestPage = {
  source: (values) => siteOf(values) && ["api/walk-tests", { site: siteOf(values), id: values.id }],
  subject: ({ site, id }) => JSON.stringify([site, id]),
  draw(view, values) {
    const site = siteOf(values);
    if (view.test) return h("main.walk-test", record(view.test, new Set(view.silent)));
    const tests = h("ul.list.plain", view.tests.map(testRow));
    return h("main.walk-test", startPanel(site, view), view.tests.length > 0 && panel("tests", "Tests", null, tests));
  },
};

function startPanel(site, { storeys, zones, rooms }) {
  const sites = state.overview.sites.map((each) => each.site);
  const options = (names, chosen) => names.map((name) => h("option", { value: name, selected: name === chosen }, name));
  const choice = (name, names) =>
    names.length > 0 && field(sentence(name), h("select", { name }, h("option", { value: "" }, "–"), options(names)));
  async function onsubmit(event) {
    event.preventDefault();
    const { room, zone, storey, hours, why } = valuesOf(event.target);
    if (!(room || zone || storey)) return toast("Walk test", "refused", "Choose where to test.", { subject: "where" });
    const where = room ? { room } : { zone: zone || undefined, storey: storey || undefined };
    const command = { command: "walk-test-start", site, ...where, until: inHours(hours), why };
    const [notice] = await send(["Walk test in ", area(where)], command);
    if (notice?.walk_test) location.hash = link("walk-test", { site, id: notice.walk_test.id });
  }
  const onchange = ({ target }) => refine({ site: target.value });
  return panel(
    "start",
    ["Start a walk test at ", named(site)],
    sites.length > 1 && h("select", { "aria-label": "Site", onchange }, options(sites, site)),
    may("engineer")
      ? h(
          "form.body",
          { onsubmit },
          h(
            "p.quiet",
            "Its alarms page nobody. A node that stays in alarm for three minutes, or a spread beyond it, is a real alarm.",
          ),
          h("div.pair", choice("storey", storeys), choice("zone", zones)),
          h("div.pair", choice("room", rooms), hoursField(LONGEST_HOURS)),
          whyField("Note"),
          nameField(),
          h("button.primary", "Start the test"),
        )
      : empty(["This needs an engineer's account. ", h("a", { href: signInLink() }, "Sign in")]),
  );
}

export const testRow = (test) =>
  h(
    "li",
    { key: test.id },
    h(
      "div",
      h("a", { href: link("walk-test", { site: test.site, id: test.id }) }, h("strong", named(test.area))),
      h(
        "p.quiet",
        `${number(test.passed)} of ${count(test.nodes, "node")} passed, by `,
        person(test.by, test.verified),
      ),
    ),
    test.ended ? h("time", when(test.started, now())) : badge("test"),
  );

function record(test, silent) {
  const { site, id, nodes, ended } = test;
  const left = nodes.filter(({ result }) => result !== "passed");
  const passed = nodes.filter(({ result }) => result === "passed").sort((a, b) => seconds(b.time) - seconds(a.time));
  const end = () =>
    confirmed(
      ["End the test in ", named(test.area)],
      left.length ? `${count(left.length, "node")} will be recorded as not tested.` : "Every node has passed.",
      "End the test",
      [{ command: "walk-test-end", site, walk_test: id }],
      caution("Wait until every node is calm: one that is still in alarm becomes a real alarm."),
    );
  const nodeRow = ({ node, room, label, result, time, real }) =>
    h(
      "li",
      { key: node },
      mark(result === "passed" ? "normal" : silent.has(node) ? "blind" : "unknown"),
      h(
        "div",
        h("strong", named(room)),
        label && [", ", named(label)],
        h("p.quiet", named(node), silent.has(node) && " is silent"),
      ),
      h("div.age", time && h("time", when(time, now())), real && badge("alarm", "Real alarm")),
    );
  const list = (name, title, some) =>
    some.length > 0 &&
    panel(
      name,
      `${title}: ${number(some.length)}`,
      null,
      h("ul.list", some.slice(0, NODES_SHOWN).map(nodeRow)),
      some.length > NODES_SHOWN && empty(`${number(some.length - NODES_SHOWN)} more.`),
    );
  return [
    panel(
      "progress",
      ["Walk test: ", named(test.area)],
      ended ? h("span.quiet", "Ended") : badge("test", `${span(seconds(test.until) - now())} left`),
      h(
        "div.body",
        h("p.tally", h("strong", number(passed.length)), ` of ${count(nodes.length, "node")} passed`),
        h("progress", { max: nodes.length || 1, value: passed.length }),
        !ended &&
          passed.length > 0 &&
          h(
            "p",
            { role: "status" },
            "Last: ",
            h("strong", named(passed[0].label ?? passed[0].node)),
            " in ",
            named(passed[0].room),
          ),
        h(
          "p.quiet",
          [
            `Started ${when(test.started, now())} by `,
            person(test.by, test.verified),
            ". ",
            test.why && [named(test.why), ". "],
          ],
          ended && [
            `Ended ${when(ended, now())} `,
            test.ended_by ? ["by ", named(test.ended_by)] : "as its time ran out",
          ],
          ended && ". This record claims compliance with no standard.",
        ),
        h(
          "div.actions",
          ended ? reportLink("Record", "walk-test", { site, id }) : may("engineer") && button("End the test…", end),
        ),
      ),
    ),
    list("left", ended ? "Not tested" : "Left", left),
    list("passed", "Passed", passed),
  ];
}
