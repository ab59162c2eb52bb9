/**
 * The dashboard's entry point. It shows the view that the URL names, reloads it when the farm
 * changes, and reports connection errors.
 */

import { watchActions } from "./actions.js";
import { ApiError, get } from "./api.js";
import { byId, html, update } from "./dom.js";
import { watchFilters } from "./filters.js";
import { sentence } from "./format.js";
import { findRoute, tabs } from "./routes.js";
import {
  followSignInLink, hasSignInError, hideSignIn, showAccount, showSignIn, watchSignIn,
} from "./sign_in.js";
import { status } from "./status.js";
import { watchTheme } from "./theme.js";
import { parseLocation } from "./url.js";
import { emptyState, heading } from "./widgets.js";

/** @import {Page, Permissions} from "./types.js" */

/** The server's stamp changes whenever its data does. The page polls it at this interval. */
const POLL_MS = 1000;
/** Ages and sensor readings change while the stamp does not, so a view also expires after this. */
const STALE_MS = 15_000;
/** On a farm that changes constantly, a page spends at most this fraction of the time loading. */
const MAX_LOAD_FRACTION = 0.1;
const MAX_POLL_MS = 5000;

const view = byId("view", HTMLElement);
const navigation = byId("views", HTMLElement);
const connection = byId("connection", HTMLElement);
const errorBanner = byId("connection-error", HTMLElement);

/** @type {{hash: string, path: string, title: string, at: Date, stamp?: string} | undefined} */
let shown;
/** The number of the latest refresh. It keeps a slow response from replacing a newer one. */
let latest = 0;
let timer = 0;
/** @type {string | undefined} The view to return to after signing in. */
let lastHash;

/**
 * @param {string | undefined} state
 * @param {string} [explanation] why the view is out of date
 */
function showConnection(state, explanation) {
  update(connection, state && status(state));
  update(errorBanner, explanation);
  errorBanner.hidden = !explanation;
  view.classList.toggle("stale", Boolean(explanation));
  const title = shown ? `${shown.title} · ci-farm` : "ci-farm";
  document.title = explanation ? `(${state}) ${title}` : title;
}

/**
 * @param {Page} page
 * @param {string} [stamp]
 */
function showPage({ title, content }, stamp) {
  const { path, query } = parseLocation();
  const before = shown;
  shown = { hash: location.hash, path, title, at: new Date(), stamp };
  lastHash = location.hash;
  hideSignIn();
  navigation.hidden = false;
  update(navigation, ...tabs(findRoute(path)?.tab, query.project));
  if (before?.path !== path) {
    update(view);
  }
  update(view, ...content);
  view.dataset.url = location.hash;
  if (before && before.path !== path) {
    view.querySelector("h1")?.focus({ preventScroll: true });
    scrollTo(0, history.state?.scroll ?? 0);
  }
  showConnection("live");
}

function showSignInPage() {
  shown = undefined;
  navigation.hidden = true;
  update(view);
  showConnection(undefined);
  showSignIn();
}

/**
 * @param {string} title
 * @param {string} text
 * @returns {Page}
 */
function errorPage(title, text) {
  return { title, content: [heading(title), html("div", { class: "panel" }, emptyState(text))] };
}

/** @param {unknown} error */
function showFailure(error) {
  if (error instanceof ApiError && error.status === 401) {
    showAccount({ may: [], public: false });
    showSignInPage();
    return;
  }
  if (error instanceof ApiError && (error.status === 400 || error.status === 404)) {
    const title = error.status === 404 ? "Not found" : "Invalid URL";
    showPage(errorPage(title, sentence(error.message)));
    return;
  }
  hideSignIn();
  if (shown?.hash !== location.hash) {
    shown = undefined;
    update(view);
  } else {
    shown.stamp = undefined;
  }
  const since = shown ? ` The data below is from ${shown.at.toLocaleString()}.` : "";
  if (!(error instanceof ApiError)) {
    console.error(error);
    showConnection("error", `The dashboard failed (${error}); reload the page.${since}`);
  } else if (error.isUnreachable) {
    showConnection("unreachable", `The server is unreachable; trying again.${since}`);
  } else {
    showConnection("error", `${sentence(`the server answered: ${error.message}`)}${since}`);
  }
}

async function isFresh() {
  return shown?.stamp !== undefined && Date.now() - shown.at.getTime() < STALE_MS
    && (await get("stamp")).stamp === shown.stamp;
}

/** @returns {Promise<{page: Page, stamp: string} | undefined>} undefined if not signed in */
async function load() {
  await followSignInLink();
  /** @type {Permissions} */
  const permissions = await get("session");
  showAccount(permissions);
  if (permissions.role && parseLocation().path === "sign-in") {
    history.replaceState(null, "", lastHash || "#/");
  }
  const { path, query } = parseLocation();
  if (!permissions.may.includes("read") || path === "sign-in"
    || (!permissions.role && hasSignInError())) {
    return undefined;
  }
  // Fetch the stamp first, so that a change during the load causes another refresh.
  const { stamp, device_count: deviceCount } = await get("stamp");
  const route = findRoute(path);
  const page = route
    ? await route.view({ id: route.id, query, permissions, deviceCount })
    : errorPage("Not found", "The dashboard has no such page.");
  return { page, stamp };
}

/** @param {boolean} isForced */
async function refresh(isForced) {
  const sequence = ++latest;
  const started = performance.now();
  clearTimeout(timer);
  view.ariaBusy = `${isForced}`;
  try {
    if (isForced || !await isFresh()) {
      const loaded = await load();
      if (sequence === latest && !loaded) {
        showSignInPage();
        return;
      }
      if (sequence === latest && loaded) {
        showPage(loaded.page, loaded.stamp);
      }
    }
  } catch (error) {
    if (sequence === latest) {
      showFailure(error);
    }
  } finally {
    if (sequence === latest) {
      view.ariaBusy = "false";
    }
  }
  if (sequence === latest) {
    const delay = isForced ? 0 : (performance.now() - started) / MAX_LOAD_FRACTION;
    timer = setTimeout(refreshIfVisible, Math.min(Math.max(POLL_MS, delay), MAX_POLL_MS));
  }
}

function refreshIfVisible() {
  if (!document.hidden) {
    refresh(false);
  }
}

function reload() {
  refresh(true);
}

// Views load too late for the browser to restore the scroll position, so the page restores it.
history.scrollRestoration = "manual";
addEventListener("click", () => history.replaceState({ scroll: scrollY }, ""), { capture: true });

watchTheme();
watchFilters(view);
watchActions(view, reload);
watchSignIn(reload, showFailure);
addEventListener("hashchange", () => {
  if (navigation.hidden && !location.hash.startsWith("#sign-in=")) {
    hideSignIn();
  }
  reload();
});
document.addEventListener("visibilitychange", refreshIfVisible);
reload();
