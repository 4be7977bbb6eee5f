// Keeps the page in step with the server, and never lets it look calm when it is not.

import { get, redraw, route, state } from "./api.js";
import { finish, showInDialog } from "./dialog.js";
import { h, patch } from "./dom.js";
import { serviceFaults } from "./faults.js";
import { alarmStrip, bar, demoBar, problemBanner } from "./frame.js";
import { historyPage } from "./history.js";
import { incidentPage } from "./incident.js";
import { calls } from "./incidents.js";
import { keepFocus } from "./input.js";
import { overviewPage } from "./overview.js";
import { empty } from "./parts.js";
import { roomPage } from "./room.js";
import { accountPage, endingBanner, findWaysIn, signInPage } from "./session.js";
import { isSilenced, sound } from "./sound.js";
import { collectAnswers, toasts } from "./toasts.js";
import { walkTestPage } from "./walk-test.js";
import { count, span } from "./words.js";

const PAGES = new Map([
  ["account", accountPage],
  ["history", historyPage],
  ["incident", incidentPage],
  ["room", roomPage],
  ["walk-test", walkTestPage],
]);
const DAY_MS = 86_400_000;
const SILENCE_MS = 4000; // the server speaks every second

let socket = null;
let connectedAt = 0;
let fetching = false;
let fetchAgain = false;
let shownSubject = null;
let hasWatched = false;
let drawing = false;
let changingUser = false;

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
    if (socket !== mine) return;
    [hasWatched, changingUser] = [true, false];
    Object.assign(state, { overview: JSON.parse(data), heardAt: performance.now(), signedOut: false });
    draw();
    refresh();
    if (state.toasts.length) collectAnswers();
  };
  socket.onclose = async () => {
    if (socket !== mine) return;
    changingUser = false;
    await get("api/overview").catch(() => {}); // only a plain request tells that a sign-in is wanted
    if (state.signedOut) await findWaysIn();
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
  if (subject === current().subject && state.overview) Object.assign(state, answer);
  if (fetchAgain) refresh();
  draw();
}

function findProblem() {
  const silentMs = performance.now() - state.heardAt;
  if (state.signedOut)
    return { kind: "signed-out", title: "Signed out", detail: "No alarm can be shown until you sign in." };
  if (silentMs > SILENCE_MS || (state.overview && socket.readyState !== WebSocket.OPEN && !changingUser)) {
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
    isSilenced() && "Silenced",
  ];
  return [...parts, "Emberwatch"].filter(Boolean).join(" · ");
}

function content({ page, values }) {
  if (state.signedOut) return signInPage();
  if (!state.overview) return h("main", empty("Connecting…"));
  if (state.view || page.standsAlone) return page.draw(state.view, values);
  return h("main", empty(state.viewError?.message ?? "Loading…"));
}

/** Whether an incident's row, or its own page's headline, is on the screen and clear of the bar. */
function inSight({ incident }) {
  const row = document.querySelector(`[data-incident="${CSS.escape(incident)}"]`);
  if (!row) return false;
  const { top } = row.getBoundingClientRect();
  const list = row.closest(".incidents > ul")?.getBoundingClientRect() ?? { top: 0, bottom: innerHeight };
  const covered = document.querySelector(".top").getBoundingClientRect().bottom;
  return top > Math.max(list.top, covered) - 30 && top < Math.min(list.bottom, innerHeight) - 40;
}

/** The strip is for what calls from out of sight, so it is drawn once the rest is in place. */
function drawAlerts(place) {
  const calling = state.overview?.incidents.filter(calls) ?? [];
  const own = place.page === incidentPage && !state.view && place.values.id;
  const shown = (incident) => incident.incident === own || inSight(incident);
  const needed = calling.length > 0 && !(place.page === overviewPage && shown(calling[0]));
  patch(document.querySelector(".floating"), needed && alarmStrip("strip", shown));
  showInDialog(() => [problemBanner(), state.overview && alarmStrip("dialog")]);
}

function draw() {
  if (drawing) return; // removing a focused control fires its events at once
  drawing = true;
  try {
    drawPage(current());
  } finally {
    drawing = false;
  }
}

function drawPage(place) {
  if (place.subject !== shownSubject) {
    shownSubject = place.subject;
    Object.assign(state, { view: null, viewError: null, pointer: null });
    scrollTo(0, 0);
  }
  const { overview } = state;
  const problem = (state.problem = findProblem());
  const blind = problem && hasWatched && problem.kind !== "loading" ? [`problem:${problem.kind}`] : [];
  sound({ alarm: [], warning: [], ...overview?.sounding, blind });
  document.title = title();
  document.body.classList.toggle("blind", Boolean(problem));
  if (state.signedOut) finish(null);
  const stale = state.view && state.viewError && !problem;
  patch(
    document.getElementById("app"),
    h(
      "div.top",
      bar(place.name),
      problemBanner(),
      h("div.floating", { class: place.page === overviewPage && "over", unmanaged: true }),
    ),
    overview && serviceFaults(),
    endingBanner(),
    overview?.demo && demoBar(overview.demo),
    stale && h("p.stale", { role: "alert" }, `The details below are old. ${state.viewError.message}`),
    h("div", { key: place.subject }, content(place)),
    toasts(),
  );
  drawAlerts(place);
  keepFocus();
  for (const countdown of document.getElementById("frozen").getAnimations()) countdown.currentTime = 0;
}

addEventListener("redraw", draw);
addEventListener("resize", redraw);
addEventListener("hashchange", () => [finish(null), draw(), refresh()]);
addEventListener("reconnect", () => {
  changingUser = true;
  connect();
});
setInterval(findWaysIn, DAY_MS);
document.addEventListener("visibilitychange", redraw);
setInterval(() => {
  const now = performance.now();
  const lost = socket.readyState === WebSocket.CLOSED || now - Math.max(state.heardAt, connectedAt) > 2 * SILENCE_MS;
  if (lost) connect();
  if (lost || now - state.heardAt > 1500) draw();
}, 1000);
connect();
findWaysIn();
draw();
