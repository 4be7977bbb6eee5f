// Talking to the console's server, and the state that all views share.

export const state = {
  overview: null,
  heardAt: performance.now(),
  signedOut: false,
  view: null, // what the server last said for the present page
  viewError: null,
  toasts: [],
  waysIn: null, // whether the console takes accounts, and the token
  pointer: null, // the time under the pointer on a chart
};

export function redraw() {
  dispatchEvent(new Event("redraw"));
}

export function withQuery(path, values = {}) {
  const query = new URLSearchParams(Object.entries(values).filter(([, value]) => value)).toString();
  return query ? `${path}?${query}` : path;
}

/** The address of one of the page's own views. */
export const link = (page, values) => `#${withQuery(page, values)}`;

export function route() {
  const [page, ...query] = location.hash.slice(1).split("?");
  return { page, values: Object.fromEntries(new URLSearchParams(query.join("?"))) };
}

/** Change the present view's parameters, without a new entry in the browser's history. */
export function refine(changes) {
  const { page, values } = route();
  location.replace(link(page, { ...values, ...changes }));
}

async function request(path, options) {
  let response;
  try {
    response = await fetch(path, { ...options, signal: AbortSignal.timeout(10_000) });
  } catch {
    throw new Error("The console does not answer.");
  }
  if (response.status === 401 && path !== "session")
    Object.assign(state, { signedOut: true, overview: null, view: null });
  if (!response.ok) throw Object.assign(new Error(await response.text()), { status: response.status });
  return response.status === 204 ? null : response.json();
}

export const get = (path, values) => request(withQuery(path, values));

export const remove = (path) => request(path, { method: "DELETE" });

const ROLES = ["viewer", "operator", "engineer"];

/** Only for what the page offers: the server decides. */
export const may = (role) => ROLES.indexOf(state.overview?.user?.role) >= ROLES.indexOf(role);

export const post = (path, body) =>
  request(path, { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) });
