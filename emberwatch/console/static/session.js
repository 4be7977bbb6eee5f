// Signing in and out, and who the bar says is here.

import { get, link, post, redraw, remove, route, state } from "./api.js";
import { askName } from "./commands.js";
import { field, operator } from "./dialog.js";
import { h } from "./dom.js";
import { toast } from "./toasts.js";
import { named, span } from "./words.js";

const ENDING_S = 30 * 60;

/** Asking also renews a wall display's session. */
export async function findWaysIn() {
  state.waysIn = await get("session").catch(() => state.waysIn);
  redraw();
}

/** The sign-in page, which leads back to the present one. */
export const signInLink = () => (route().page === "account" ? location.hash : link("account", { back: location.hash }));

/** The page is not loaded again: the press on Sign in is what lets it sound. */
function resume() {
  const { page, values } = route();
  if (page === "account") location.replace(values.back?.startsWith("#") ? values.back : "#");
  dispatchEvent(new Event("reconnect"));
}

function form(action, ...fields) {
  async function onsubmit(event) {
    event.preventDefault();
    const { target } = event;
    try {
      await post("session", Object.fromEntries(new FormData(target)));
      state.signInError = null;
      resume();
    } catch (error) {
      state.signInError = [action, error.message];
      redraw();
    }
  }
  const oninput = () => [(state.signInError = null), redraw()];
  const [failed, message] = state.signInError ?? [];
  const complaint = h("output", { role: "alert" }, failed === action && message);
  return h("form", { key: action, onsubmit, oninput }, fields, complaint, h("button.primary", action));
}

export function signInPage() {
  const { accounts, token } = state.waysIn ?? {};
  const user = state.overview?.user;
  const secret = (name, autocomplete) => h("input", { name, type: "password", required: true, autocomplete });
  const name = h("input", { name: "name", required: true, autocomplete: "username", autocapitalize: "none" });
  const byToken = form(accounts ? "Use the token" : "Sign in", field("The console's token", secret("token", "off")));
  const signOut = () => remove("session").then(resume, (error) => toast("Sign out", "refused", error.message));
  return h(
    "main",
    h(
      "div.panel.sign-in",
      user?.can_sign_out &&
        h(
          "div.actions",
          h(
            "p",
            user.name
              ? ["Signed in as ", h("strong", named(user.name)), `, ${user.role}.`]
              : "Signed in with the token.",
          ),
          !user.name && h("button", { onclick: askName }, "Your name…"),
          h("button", { onclick: signOut }, "Sign out"),
        ),
      accounts && form("Sign in", field("Name", name), field("Password", secret("password", "current-password"))),
      token && (accounts ? h("details", h("summary", "No account?"), byToken) : byToken),
    ),
  );
}

export const accountPage = { source: () => null, subject: () => "", standsAlone: true, draw: signInPage };

export function userButton() {
  const user = state.overview?.user;
  if (!user) return null;
  const label = named(operator() || "Name…");
  return user.can_sign_out && state.overview.accounts
    ? h("a.button.operator", { href: signInLink(), title: `Role: ${user.role}` }, label)
    : h("button.operator", { type: "button", onclick: askName }, label);
}

/** A control room must not find out by going blind. */
export function endingBanner() {
  const leftS = state.overview?.user?.ends_in_s ?? Infinity;
  const again = h("a", { href: signInLink() }, "Sign in again");
  return leftS < ENDING_S && h("p.service", h("span", `Your session ends in ${span(leftS)}. `, again));
}
