/**
 * The line chart of pass rates by day. The x coordinates are percentages, so the chart fits any
 * width without scaling its text.
 */

import { html, svg } from "./dom.js";
import { DAY, dayText, percentPassed, percentText } from "./format.js";
import { groupName } from "./labels.js";
import { changeText, dayIndex, dayTitle } from "./trend.js";
import { emptyState } from "./widgets.js";

/** @import {Day, Trend} from "./types.js" */
/** @import {Span} from "./trend.js" */
/**
 * @typedef {{name: string, days: Day[], className: string, marker: string,
 *   isShared?: boolean}} Series
 */

const TOP = 14;
const BOTTOM = 174;
const MAX_DATES = 5;
const MAX_CHANGES = 4;
/** The y axis starts at the highest of these percentages that is not above the worst day. */
const AXIS_MINIMUMS = [99, 98, 96, 92, 80, 60, 40, 20, 0];

/** Each line has its own marker, so that readers do not depend on colour alone. */
const MARKERS = [
  "M-3.2 0a3.2 3.2 0 1 0 6.4 0a3.2 3.2 0 1 0-6.4 0",
  "M-3-3h6v6h-6z",
  "M0-4l4 7h-8z",
  "M0 4l4-7h-8z",
  "M-4-1.3h2.7v-2.7h2.6v2.7h2.7v2.6h-2.7v2.7h-2.6v-2.7h-2.7z",
];
const TOTAL_MARKER = "M-2 0a2 2 0 1 0 4 0a2 2 0 1 0-4 0";
const DIAMOND = "M0-4l4 4-4 4-4-4z";

/**
 * @param {Span} span
 * @param {number} time
 */
function xOf(span, time) {
  return `${(dayIndex(span, time) + 0.5) * 100 / span.days}%`;
}

/**
 * Draws one line. A day with no results leaves a gap.
 * @param {Series} series
 * @param {Span} span
 * @param {(percent: number) => number} yOf
 */
function drawSeries({ name, days, className, marker, isShared }, span, yOf) {
  const points = days.flatMap((day) => {
    const percent = percentPassed(day.counts);
    return percent === undefined ? [] : [{ day, x: xOf(span, day.at), y: yOf(percent) }];
  });
  const lines = points.map(({ day, x, y }, index) => {
    const next = points[index + 1];
    return next?.day.at === day.at + DAY && svg("line", { x1: x, y1: y, x2: next.x, y2: next.y });
  });
  /** @param {Day} day */
  const titleOf = (day) => isShared
    ? `${dayText(day.at)}: ${percentText(day.counts)}`
    : dayTitle(day);
  const markers = points.map(({ day, x, y }) => svg("svg", { x, y },
    svg("path", { d: marker }, svg("title", {}, `${name}\n${titleOf(day)}`))));
  return svg("g", { class: `series ${className}` }, ...lines, ...markers);
}

/**
 * @param {Span} span
 * @param {number} minimum
 * @param {(percent: number) => number} yOf
 */
function drawAxes(span, minimum, yOf) {
  const levels = [0, 1, 2, 3, 4].map((step) => minimum + (100 - minimum) * step / 4);
  const every = Math.ceil(span.days / MAX_DATES);
  const dates = Array.from({ length: Math.ceil(span.days / every) },
    (_, step) => span.since + (span.days - 1 - step * every) * DAY);
  return svg("g", { class: "axes" },
    ...levels.flatMap((level) => [
      svg("line", { x1: 0, x2: "100%", y1: yOf(level), y2: yOf(level) }),
      svg("text", { x: -8, y: yOf(level) + 4, "text-anchor": "end" }, `${level}%`),
    ]),
    ...dates.map((time) => svg("text",
      { x: xOf(span, time), y: BOTTOM + 20, "text-anchor": "middle" }, dayText(time))));
}

/** @param {string[]} names */
function summarizeNames([first, ...rest]) {
  return rest.length ? `${first} and ${rest.length} more` : `${first}`;
}

/**
 * Merges rows whose lines would be identical into one series.
 * @param {Trend[]} rows
 * @returns {Series[]}
 */
function mergeSeries(rows) {
  /** @type {Map<string, Trend[]>} */
  const lines = new Map();
  for (const row of rows) {
    const key = JSON.stringify(row.days.map(({ at, counts }) => [at, percentPassed(counts)]));
    lines.set(key, [...lines.get(key) ?? [], row]);
  }
  return [...lines.values()].slice(0, MARKERS.length).map((merged, index) => ({
    name: summarizeNames(merged.map(groupName)),
    days: merged[0]?.days ?? [],
    className: `s${index}`,
    marker: MARKERS[index] ?? "",
    isShared: merged.length > 1,
  }));
}

/**
 * Lists the driver changes, newest first. The same change on the same day appears once.
 * @param {Trend[]} rows
 */
function listDriverChanges(rows) {
  /** @type {Map<string, {at: number, text: string, names: string[]}>} */
  const changes = new Map();
  for (const row of rows) {
    for (const change of row.driver_changes) {
      const text = `${dayText(change.at)}: ${changeText(change)}`;
      const entry = changes.get(text) ?? { at: change.at, text, names: [] };
      entry.names.push(groupName(row));
      changes.set(text, entry);
    }
  }
  return [...changes.values()].sort((a, b) => b.at - a.at)
    .map(({ at, text, names }) => ({ at, text: `${text} on ${summarizeNames(names)}` }));
}

/**
 * @param {string} className
 * @param {string} marker
 * @param {string} text
 */
function legendItem(className, marker, text) {
  return html("li", { title: text },
    svg("svg", { class: className, viewBox: "-6 -6 12 12", "aria-hidden": "true" },
      svg("path", { d: marker })),
    html("span", {}, text));
}

/**
 * @param {Trend[]} rows only the first few rows with results are drawn
 * @param {Day[] | undefined} total
 * @param {Span} span
 */
export function rateChart(rows, total, span) {
  const withResults = rows.filter((row) => row.counts && percentPassed(row.counts) !== undefined);
  if (!withResults.length) {
    return emptyState("No results in this period.");
  }
  const series = mergeSeries(withResults);
  if (total && withResults.length > 1) {
    series.push({ name: "all devices", days: total, className: "total", marker: TOTAL_MARKER });
  }
  const worst = Math.min(...series.flatMap(
    ({ days }) => days.map((day) => percentPassed(day.counts) ?? 100)));
  const minimum = AXIS_MINIMUMS.find((each) => worst >= each) ?? 0;
  /** @param {number} percent */
  const yOf = (percent) => TOP + (BOTTOM - TOP) * (100 - percent) / (100 - minimum);

  const changes = listDriverChanges(rows);
  const marks = changes.map(({ at, text }) => svg("svg", { class: "change", x: xOf(span, at) },
    svg("line", { y1: 6, y2: BOTTOM }), svg("path", { d: DIAMOND }, svg("title", {}, text))));
  return html("div", { class: "chart" },
    svg("svg", { class: "plot", role: "img", "aria-label": "Pass rates by day" },
      drawAxes(span, minimum, yOf), ...marks,
      ...series.map((each) => drawSeries(each, span, yOf)).reverse()),
    html("ul", { class: "legend" },
      ...series.map(
        ({ name, className, marker }) => legendItem(`series ${className}`, marker, name))),
    changes.length > 0 && html("ul", { class: "legend changes" },
      ...changes.slice(0, MAX_CHANGES).map(({ text }) => legendItem("change", DIAMOND, text))));
}
