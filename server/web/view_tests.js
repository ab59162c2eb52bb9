/** The Tests view: the flakiest and slowest tests, and searches by name or by failure. */

import { get } from "./api.js";
import { html } from "./dom.js";
import { searchSection } from "./failure_search.js";
import { filterBar, nameMenus, searchField } from "./filters.js";
import { joinWithDots, number, testDuration } from "./format.js";
import { modelOf } from "./labels.js";
import { cell, row, table } from "./tables.js";
import { pageUrl } from "./url.js";
import { testView } from "./view_test.js";
import { columns, cursorPager, emptyState, hiddenHeading, section, timeAgo } from "./widgets.js";

/** @import {Context, Names, Page, RankedTest} from "./types.js" */
/** @typedef {{tests: RankedTest[], next?: number}} Tests */

const ROWS = 20;
const FLAKE_DAYS = 30;
/** @type {[string, string]} */
const PAGES = ["First", "Next"];

/**
 * @param {RankedTest} test
 * @param {number} [days] the period that the test's page shows when it opens
 */
function nameCell({ id, name, project, suite, device }, days) {
  return cell("test", html("a", { class: "name", href: pageUrl(`tests/${id}`, { days }) }, name),
    html("span", { class: "detail" }, joinWithDots(project, suite !== project && suite,
      device && modelOf(device.attrs))));
}

/** @param {Context["query"]} query */
async function rankings({ project, suite, "flaky-cursor": flakyAt, "slow-cursor": slowAt }) {
  /** @type {[Tests, Tests]} */
  const [flaky, slow] = await Promise.all([
    get("tests/flakiest", { project, suite, days: FLAKE_DAYS, cursor: flakyAt, limit: ROWS }),
    get("tests/slowest", { project, suite, cursor: slowAt, limit: ROWS }),
  ]);
  const flakyRows = flaky.tests.map((test) => row(test.id, nameCell(test, FLAKE_DAYS),
    cell("amount", number(test.flakes ?? 0)),
    cell("when", test.last_at !== undefined && timeAgo(test.last_at))));
  const slowRows = slow.tests.map((test) => row(test.id, nameCell(test),
    cell("amount", testDuration(test.microseconds ?? 0))));
  return columns("rankings",
    section("flakiest", "Flakiest", `failed and passed on one commit, in ${FLAKE_DAYS} days`,
      flakyRows.length
        ? table({ test: "test", amount: "flakes", when: "last" }, flakyRows)
        : emptyState("No test has flaked."),
      cursorPager("flaky-cursor", flakyAt, flaky.next, PAGES)),
    section("slowest", "Slowest", "in each suite's latest run",
      slowRows.length
        ? table({ test: "test", amount: "duration" }, slowRows)
        : emptyState("No test has a duration."),
      cursorPager("slow-cursor", slowAt, slow.next, PAGES)));
}

/**
 * @param {Tests} found
 * @param {string | undefined} cursor
 */
function namesSection({ tests, next }, cursor) {
  return section("named", "Matching tests", "",
    tests.length
      ? table({ test: "test" }, tests.map((test) => row(test.id, nameCell(test))))
      : emptyState(next === undefined ? "No test has that name." : "None on this page."),
    cursorPager("cursor", cursor, next, PAGES));
}

/**
 * @param {Context} context
 * @returns {Promise<Page>}
 */
export async function testsView(context) {
  const { query } = context;
  const { project, suite, name, match, text, signature, cursor } = query;
  /** @type {[Names, Tests | undefined]} */
  const [names, found] = await Promise.all([
    get("names", { project }),
    (match ?? name) && get("tests", { project, suite, cursor, ...match ? { match } : { name } }),
  ]);
  const [first, second] = found?.tests ?? [];
  if (name && !match && first && !second) {
    return testView({ ...context, id: `${first.id}` });
  }
  const menus = nameMenus(query, names);
  const isSearch = Boolean(text ?? signature);
  return {
    title: "Tests",
    content: [
      hiddenHeading("Tests"),
      filterBar(menus.project, menus.suite,
        searchField("Name", "match", match, "part of a test's name"),
        searchField("Failed with", "text", text, "text of a failure message")),
      found && namesSection(found, cursor),
      isSearch && await searchSection(query),
      !found && !isSearch && await rankings(query),
    ],
  };
}
