/** Maps URLs to views, and builds the navigation tabs. */

import { html } from "./dom.js";
import { pageUrl } from "./url.js";
import { commitsView } from "./view_commits.js";
import { deviceView } from "./view_device.js";
import { farmView } from "./view_farm.js";
import { jobView } from "./view_job.js";
import { ratesView } from "./view_rates.js";
import { runView } from "./view_run.js";
import { runsView } from "./view_runs.js";
import { testView } from "./view_test.js";
import { testsView } from "./view_tests.js";

/** @import {Context, Page} from "./types.js" */

/** @type {Record<string, string>} The label of each tab, by its path. */
const TABS = { "": "Pass rates", commits: "Commits", runs: "Runs", tests: "Tests", farm: "Farm" };

/** @type {{pattern: RegExp, tab: string, view: (context: Context) => Promise<Page>}[]} */
const ROUTES = [
  { pattern: /^$/, tab: "", view: ratesView },
  { pattern: /^commits$/, tab: "commits", view: commitsView },
  { pattern: /^runs$/, tab: "runs", view: runsView },
  { pattern: /^runs\/(\d+)$/, tab: "runs", view: runView },
  { pattern: /^jobs\/(\d+)$/, tab: "runs", view: jobView },
  { pattern: /^tests$/, tab: "tests", view: testsView },
  { pattern: /^tests\/(\d+)$/, tab: "tests", view: testView },
  { pattern: /^farm$/, tab: "farm", view: farmView },
  { pattern: /^devices\/(\d+)$/, tab: "farm", view: deviceView },
];

/** @param {string} path */
export function findRoute(path) {
  const route = ROUTES.find(({ pattern }) => pattern.test(path));
  return route && { ...route, id: route.pattern.exec(path)?.[1] ?? "" };
}

/**
 * @param {string | undefined} current
 * @param {string | undefined} project the selected project, which is kept when switching tabs
 */
export function tabs(current, project) {
  return Object.entries(TABS).map(([path, name]) => html("a",
    { href: pageUrl(path, { project }), "aria-current": path === current && "page" }, name));
}
