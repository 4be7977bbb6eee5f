// Keeps the page in step with the server, and never lets it look calm when it is not.

import { get, redraw, route, state } from "./api.js";
import { collectAnswers } from "./commands.js";
import { h, patch } from "./dom.js";
import { alarmStrip, bar, demoBar, problemBanner, signIn, toasts } from "./frame.js";
import { historyPage } from "./history.js";
import { incidentPage } from "./incident.js";
import { overviewPage } from "./overview.js";
import { empty } from "./parts.js";
import { roomPage } from "./room.js";
import { sound } from "./sound.js";
import { count, span } from "./words.js";

const PAGES = new Map([
  ["history", historyPage],
  ["incident", incidentPage],
  ["room", roomPage],
]);
const SILENCE_MS = 4000; // the server speaks every second

let socket = null;
let connectedAt = 0;
let fetching = false;
let fetchAgain = false;
let shownSubject = null;

function current() {
  const { page: name, values } = route();
  const page = PAGES.get(name) ?? overviewPage;
  return { name, page, values, subject: `${name} ${page.subject(values)}` };
}

function connect() {
  socket?.close();
  connectedAt = performance.now();
  const address = new URL("api/live", location.href);
  address.protocol = address.protocol.replace("http", "ws");
  const mine = (socket = new WebSocket(address));
  socket.onmessage = ({ data }) => {
    Object.assign(state, { overview: JSON.parse(data), heardAt: performance.now(), signedOut: false });
    draw();
    refresh();
    if (state.toasts.length) collectAnswers();
  };
  socket.onclose = async () => {
    if (socket !== mine) return;
    await get("api/overview").catch(() => {}); // only a plain request tells that the token is wanted
    draw();
  };
}

/** Fetch what the present page shows, one request at a time. */
async function refresh() {
  fetchAgain = fetching;
  if (fetching || !state.overview) return;
  const { page, values, subject } = current();
  const source = page.source(values);
  if (!source) return;
  fetching = true;
  const answer = await get(...source).then(
    (view) => ({ view, viewError: null }),
    (error) => ({ viewError: error }),
  );
  fetching = false;
  if (subject === current().subject) Object.assign(state, answer);
  if (fetchAgain) refresh();
  draw();
}

function findProblem() {
  const silentMs = performance.now() - state.heardAt;
  if (state.signedOut)
    return { kind: "signed-out", title: "Signed out", detail: "No alarm can be shown until you sign in." };
  if (silentMs > SILENCE_MS || (state.overview && socket.readyState !== WebSocket.OPEN)) {
    const detail = `Nothing for ${span(silentMs / 1000)}. What you see is old, and new alarms cannot arrive.`;
    return { kind: "console", title: "No connection to the console", detail };
  }
  return state.overview?.problem;
}

function title() {
  const { alarm, warning } = state.overview?.incident_counts ?? {};
  const parts = [
    alarm && count(alarm, "alarm").toUpperCase(),
    state.problem && "NOT WATCHING",
    warning && count(warning, "warning"),
  ];
  return [...parts, "Emberwatch"].filter(Boolean).join(" · ");
}

function content({ page, values }) {
  if (state.signedOut) return signIn();
  if (!state.overview) return h("main", empty("Connecting…"));
  if (state.view || page.standsAlone) return page.draw(state.view, values);
  return h("main", empty(state.viewError?.message ?? "Loading…"));
}

function draw() {
  const place = current();
  if (place.subject !== shownSubject) {
    shownSubject = place.subject;
    Object.assign(state, { view: null, viewError: null, pointer: null });
    scrollTo(0, 0);
  }
  const { overview } = state;
  const problem = (state.problem = findProblem());
  const blind = problem && overview && problem.kind !== "loading" ? [`problem:${problem.kind}`] : [];
  sound({ alarm: [], warning: [], ...overview?.sounding, blind });
  document.title = title();
  document.body.classList.toggle("blind", Boolean(problem));
  const listInSight =
    place.page === overviewPage && scrollY < 120 && !document.querySelector(".incidents > ul")?.scrollTop;
  const stale = state.view && state.viewError && !problem;
  patch(
    document.getElementById("app"),
    h(
      "div.top",
      bar(place.name),
      problemBanner(),
      h(
        "div.floating",
        { class: place.page === overviewPage && "over" },
        overview && !listInSight && alarmStrip(place.values.id),
      ),
    ),
    overview?.demo && demoBar(overview.demo),
    stale && h("p.stale", { role: "alert" }, `The details below are old. ${state.viewError.message}`),
    h("div", { key: place.subject }, content(place)),
    toasts(),
  );
  for (const countdown of document.getElementById("frozen").getAnimations()) countdown.currentTime = 0;
}

addEventListener("redraw", draw);
addEventListener("resize", redraw);
addEventListener("hashchange", () => [draw(), refresh()]);
document.addEventListener("visibilitychange", redraw);
setInterval(() => {
  const now = performance.now();
  const lost = socket.readyState === WebSocket.CLOSED || now - Math.max(state.heardAt, connectedAt) > 2 * SILENCE_MS;
  if (lost) connect();
  if (lost || now - state.heardAt > 1500) draw();
}, 1000);
connect();
draw();
