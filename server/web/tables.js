/**
 * Builds tables. A column's name is also the CSS class of its cells, which tables.css uses for the
 * phone layout.
 */

import { html, svg } from "./dom.js";
import { number, percentPassed, percentText } from "./format.js";

/** @import {Child, Counts} from "./types.js" */

const COUNT_NAMES = /** @type {const} */ (["passed", "failed", "crashed", "skipped", "flaky"]);
const NUMERIC_COLUMNS = ["jobs", "took", "when", "size", "amount", ...COUNT_NAMES];

/** Failures take at least this much of a bar, so that even one in a million is visible. */
const MIN_FAILED_PERCENT = 4;

export const COUNT_COLUMNS = Object.fromEntries(COUNT_NAMES.map((name) => [name, name]));

/** @param {string} name */
function columnClass(name) {
  return NUMERIC_COLUMNS.includes(name) ? `${name} numeric` : name;
}

/**
 * @param {string} column
 * @param {...Child} children
 */
export function cell(column, ...children) {
  return html("td", { class: columnClass(column) }, ...children);
}

/**
 * Returns the cells for COUNT_COLUMNS. They are empty if there are no results.
 * @param {Counts | undefined} counts
 */
export function countCells(counts) {
  const known = counts && Object.values(counts).some((count) => count > 0) ? counts : undefined;
  return COUNT_NAMES.map((name) => {
    const classes = `${columnClass(name)} count${known?.[name] ? "" : " none"}`;
    return html("td", { class: classes, "data-label": name }, known && number(known[name]));
  });
}

/** @param {Counts | undefined} counts */
export function passRate(counts) {
  const percent = counts && percentPassed(counts);
  if (percent === undefined) {
    return html("div", { class: "bar-with-value" },
      html("span", { class: "value muted" }, "no data"));
  }
  const isClean = percent === 100;
  const passed = isClean ? 100 : Math.min(percent, 100 - MIN_FAILED_PERCENT);
  // The failed part is drawn thinner, for readers who cannot distinguish the colours.
  const bar = svg("svg", { class: "bar", "aria-hidden": "true" },
    svg("rect", { class: "bad", x: `${passed}%`, y: 2, width: `${100 - passed}%`, height: 4 }),
    svg("rect", { class: "good", width: `${passed}%`, height: 8 }));
  const value = html("span", { class: `value ${isClean ? "good" : "bad"}` }, percentText(counts));
  return html("div", { class: "bar-with-value" }, value, bar);
}

/**
 * @param {string | number | undefined} id
 * @param {...Child} cells
 */
export function row(id, ...cells) {
  return html("tr", { "data-id": id }, ...cells);
}

/**
 * Wraps content that scrolls horizontally when it is wider than the screen.
 * @param {Element} content
 */
export function scroller(content) {
  return html("div", { class: "scroller" }, content);
}

/**
 * @param {Record<string, string>} columns the heading of each column, by its name
 * @param {Element[]} rows <tr> elements, or <tbody> elements for groups of rows
 */
export function table(columns, rows) {
  const headings = Object.entries(columns).map(
    ([name, text]) => html("th", { scope: "col", class: columnClass(name) }, text));
  const bodies = rows[0]?.tagName === "TBODY" ? rows : [html("tbody", {}, ...rows)];
  return scroller(html("table", { class: "list" },
    html("thead", {}, html("tr", {}, ...headings)), ...bodies));
}
