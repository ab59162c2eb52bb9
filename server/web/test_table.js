/** The table of a run's test results, with one column for each device. */

import { html } from "./dom.js";
import { regressionTag } from "./findings.js";
import { joinWithDots, plural, testDuration } from "./format.js";
import { groupName, modelOf } from "./labels.js";
import { matrix } from "./matrix.js";
import { legend, statusBox, toneOf, worstFirst } from "./status.js";
import { pageUrl } from "./url.js";
import {
  cursorPager, emptyState, muted, offsetPager, parseOffset, section, switcher,
} from "./widgets.js";

/** @import {Context, DeviceGroup, TestCell, TestTable} from "./types.js" */
/** @typedef {{devices: DeviceGroup, note?: string, indexes: number[]}} Column */

const MAX_COLUMNS = 32;
const LEGEND = {
  passed: "passed",
  failed: "failed or crashed",
  flaky: "failed, then passed",
  skipped: "skipped or absent",
};

/**
 * @param {TestTable["columns"]} columns
 * @returns {Column[]} one for each model and driver
 */
function mergeByKind(columns) {
  /** @type {Map<string, {value: string, driver?: string, indexes: number[]}>} */
  const kinds = new Map();
  columns.forEach(({ device: { attrs } }, index) => {
    const key = JSON.stringify([attrs.model, attrs.driver, attrs.platform]);
    const kind = kinds.get(key) ?? { value: modelOf(attrs), driver: attrs.driver, indexes: [] };
    kind.indexes.push(index);
    kinds.set(key, kind);
  });
  return [...kinds.values()].map(({ value, driver, indexes }) => (
    { devices: { value }, note: joinWithDots(driver, plural(indexes.length, "device")), indexes }));
}

/**
 * @param {TestCell[]} cells one test's results on the column's devices
 * @param {Column} column
 */
function testCell(cells, { devices }) {
  const known = cells.filter((cell) => cell.status).sort(worstFirst);
  const [worst] = known;
  if (!worst?.status) {
    return html("td", { class: "no-result" });
  }
  const sameCount = known.filter((cell) => cell.status === worst.status).length;
  const share = cells.length > 1 && toneOf(worst.status) !== "good"
    && `${sameCount}/${known.length}`;
  return html("td", {}, statusBox(worst.status, {
    href: worst.job ? pageUrl(`jobs/${worst.job}`) : undefined,
    text: share || undefined,
    title: `${groupName(devices)}: ${joinWithDots(worst.status, share && `on ${share}`,
      worst.microseconds !== undefined && testDuration(worst.microseconds))}`,
  }));
}

/**
 * @param {TestTable} table
 * @param {Column[]} columns
 * @param {Map<string, string>} regressions
 */
function testMatrix({ rows }, columns, regressions) {
  const hasSuites = rows.some((row) => row.suite !== rows[0]?.suite);
  const headings = columns.map(({ devices, note }) => ({ ...devices, note }));
  return matrix(headings, rows.map(({ id, suite, name, cells }) => html("tr", { "data-id": id },
    html("th", { scope: "row" }, html("div", { class: "test-line" },
      hasSuites && muted(suite),
      html("a", { class: "name", href: pageUrl(`tests/${id}`), title: name }, name),
      cells.some(({ status = "" }) => ["bad", "flaky"].includes(toneOf(status)))
        && regressionTag(regressions.get(name)))),
    ...columns.map(
      (column) => testCell(column.indexes.map((index) => cells[index] ?? {}), column)))));
}

/**
 * @param {TestTable} table
 * @param {Map<string, string>} regressions
 * @param {Context["query"]} query
 * @param {boolean} isComparison
 */
export function testTableSection(table, regressions, query, isComparison) {
  const hasTooManyColumns = table.columns.length > MAX_COLUMNS;
  const columns = hasTooManyColumns && !query.each
    ? mergeByKind(table.columns)
    : table.columns.map(({ device }, index) => ({ devices: { device }, indexes: [index] }));
  /** @param {Column} column */
  const hasFailure = ({ indexes }) => table.rows.some(
    ({ cells }) => indexes.some((index) => toneOf(cells[index]?.status ?? "") === "bad"));
  const failing = new Set(columns.length > MAX_COLUMNS ? columns.filter(hasFailure) : []);
  const start = parseOffset(query.column);
  const shown = [...failing, ...columns.filter((column) => !failing.has(column))]
    .slice(start, start + MAX_COLUMNS);

  const switches = html("span", {},
    hasTooManyColumns
      && switcher("each", query.each, { "": "By kind", device: "By device" }, "column"),
    isComparison && switcher("rows", query.rows, { "": "Rows that differ", all: "All tests" }));
  const noDifference = table.next === undefined
    ? "No test differs between devices."
    : "None on this page.";
  return table.columns.length > 0 && section("tests", "Tests by device", switches,
    offsetPager("column", { start, size: MAX_COLUMNS, total: columns.length, noun: "Columns" }),
    ...table.rows.length
      ? [testMatrix(table, shown, regressions), legend(LEGEND)]
      : [emptyState(isComparison && !query.rows ? noDifference : "No tests were reported.")],
    cursorPager("cursor", query.cursor, table.next, ["First", "Next"]));
}
