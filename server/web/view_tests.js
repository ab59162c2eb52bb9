/** Tests: the flakiest and the slowest, or those with some name. */

import { address } from "./address.js";
import { get } from "./api.js";
import { html } from "./dom.js";
import { filterBar, nameMenus, searchField } from "./filters.js";
import { dotted, number, testDuration } from "./format.js";
import { modelOf } from "./subjects.js";
import { cell, row, table } from "./tables.js";
import { searchSection } from "./failure_search.js";
import { testView } from "./view_test.js";
import { advice, columns, pager, section, timeAgo, unseenHeading } from "./widgets.js";

/** @import {Context, Names, Page, RankedTest} from "./types.js" */
/** @typedef {{tests: RankedTest[], next?: number}} Tests */

const ROWS = 20;
const FLAKE_DAYS = 30;
/** @type {[string, string]} */
const PAGES = ["First", "Next"];

/**
 * @param {RankedTest} test
 * @param {number} [days] the period that its page opens with
 */
function nameCell({ id, name, project, suite, device }, days) {
  return cell("test", html("a", { class: "name", href: address(`tests/${id}`, { days }) }, name),
    html("span", { class: "detail" }, dotted(project, suite !== project && suite,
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
    cell("tally", number(test.flakes ?? 0)),
    cell("when", test.last_at !== undefined && timeAgo(test.last_at))));
  const slowRows = slow.tests.map((test) => row(test.id, nameCell(test),
    cell("tally", testDuration(test.microseconds ?? 0))));
  return columns("rankings",
    section("flakiest", "Flakiest", `failed and passed on one commit, in ${FLAKE_DAYS} days`,
      flakyRows.length
        ? table({ test: "test", tally: "flakes", when: "last" }, flakyRows)
        : advice("No test has flaked."),
      pager("flaky-cursor", flakyAt, flaky.next, PAGES)),
    section("slowest", "Slowest", "in each suite's latest run",
      slowRows.length
        ? table({ test: "test", tally: "duration" }, slowRows)
        : advice("No test has a duration."),
      pager("slow-cursor", slowAt, slow.next, PAGES)));
}

/**
 * @param {Tests} found
 * @param {string | undefined} cursor
 */
function namesSection({ tests, next }, cursor) {
  return section("named", "Tests of that name", "",
    tests.length
      ? table({ test: "test" }, tests.map((test) => row(test.id, nameCell(test))))
      : advice(next === undefined ? "No test has that name." : "None so far."),
    pager("cursor", cursor, next, PAGES));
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
      unseenHeading("Tests"),
      filterBar(menus.project, menus.suite,
        searchField("Name", "match", match, "a part of a test's name"),
        searchField("Failed with", "text", text, "words of a message")),
      found && namesSection(found, cursor),
      isSearch && await searchSection(query),
      !found && !isSearch && await rankings(query),
    ],
  };
}
