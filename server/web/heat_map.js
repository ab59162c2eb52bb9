/** The heat map of pass rates by device and suite, which compares devices on the same tests. */

import { html } from "./dom.js";
import { countsText, failures, percentText, plural } from "./format.js";
import { groupName, hostAndId, modelOf, selectorOf } from "./labels.js";
import { scroller } from "./tables.js";
import { severity } from "./trend.js";
import { pageUrl } from "./url.js";
import { emptyState, muted } from "./widgets.js";

/** @import {Trend} from "./types.js" */
/** @typedef {{project: string, suite: string}} Suite */

const MAX_SUITES = 30;

/** @param {Suite} suite */
function keyOf({ project, suite }) {
  return JSON.stringify([project, suite]);
}

/**
 * Returns the suites sorted by name. If there are too many, those with the fewest failures are
 * omitted.
 * @param {Trend[]} rows
 */
function chooseSuites(rows) {
  const entries = rows.flatMap((row) => row.suites)
    .sort((a, b) => failures(b.counts) - failures(a.counts));
  const all = [...new Map(entries.map((entry) => [keyOf(entry), entry])).values()];
  const shown = all.slice(0, MAX_SUITES)
    .sort((a, b) => keyOf(a).localeCompare(keyOf(b), "en", { numeric: true }));
  return { shown, omitted: all.length - shown.length };
}

/**
 * @param {Trend} row
 * @param {Suite} column
 * @param {{group: string, branch?: string}} filters
 */
function heatCell(row, { project, suite }, { group, branch }) {
  const counts = row.suites.find((entry) => keyOf(entry) === keyOf({ project, suite }))?.counts;
  const level = severity(counts);
  if (!counts || level === undefined) {
    return html("td", {}, html("span", { class: "heat none", title: "no data" }, "–"));
  }
  const where = selectorOf(row, group);
  return html("td", {}, html("a", {
    class: `heat level${level}`,
    href: pageUrl("commits", { project, suite, branch, group: "device", where }),
    title: `${groupName(row)}\n${suite}: ${countsText(counts)}`,
  }, percentText(counts)));
}

/**
 * @param {Trend[]} rows
 * @param {{group: string, branch?: string}} filters
 */
export function heatMap(rows, filters) {
  const { shown, omitted } = chooseSuites(rows);
  if (!shown.length) {
    return [emptyState("No results in this period.")];
  }
  const hasProjects = shown.some((entry) => entry.project !== shown[0]?.project);
  const headings = shown.map(({ project, suite }) => html("th",
    { scope: "col", title: `${project}: ${suite}` },
    hasProjects && html("span", { class: "detail" }, project), html("span", {}, suite)));
  const lines = rows.filter((row) => row.suites.length).map((row) => html("tr", {},
    html("th", { scope: "row", title: groupName(row) }, html("div", { class: "pair" },
      html("span", {}, row.device ? modelOf(row.device.attrs) : groupName(row)),
      row.device && muted(hostAndId(row.device)))),
    ...shown.map((suite) => heatCell(row, suite, filters))));
  return [
    scroller(html("table", { class: "matrix heat-map" },
      html("thead", {}, html("tr", {}, html("td", {}), ...headings)), html("tbody", {}, ...lines))),
    omitted > 0 && html("p", { class: "footnote" },
      `${plural(omitted, "more suite")}; choose a project or a suite to see them.`),
  ];
}
