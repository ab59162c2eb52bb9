/** Shows daily results as a strip of bars, and finds the day on which failures began. */

import { html, svg } from "./dom.js";
import { DAY, countsText, dayText, failures, percentPassed, percentText } from "./format.js";
import { muted } from "./widgets.js";

/** @import {Counts, Day, DriverChange, Trend} from "./types.js" */
/** @typedef {{since: number, days: number}} Span */

const HEIGHT = 22;
const CLEAN_HEIGHT = 6;
/** The severity rises by one for each of these thresholds that the pass rate is below. */
const LEVELS = [100, 99, 90];

/**
 * Returns 0 if every test passed, up to 3 for the worst pass rates, and undefined for no data.
 * @param {Counts | undefined} counts
 */
export function severity(counts) {
  const percent = counts && percentPassed(counts);
  return percent === undefined ? undefined : LEVELS.filter((least) => percent < least).length;
}

/**
 * @param {Span} span
 * @param {number} time
 */
export function dayIndex({ since }, time) {
  return Math.floor((time - since) / DAY);
}

/** @param {DriverChange} change */
export function changeText({ from, to }) {
  return from ? `driver ${from} → ${to ?? "unknown"}` : `new driver ${to ?? "(unknown)"}`;
}

/** @param {Day} day */
export function dayTitle({ at, counts }) {
  return `${dayText(at)}: ${percentText(counts)} (${countsText(counts)})`;
}

/**
 * Draws one bar for each day. Worse days are taller, and a day with no results is a thin line.
 * @param {Trend} trend
 * @param {Span} span
 */
export function trendStrip(trend, span) {
  const byIndex = new Map(trend.days.map((day) => [dayIndex(span, day.at), day]));
  const step = 100 / span.days;
  const bars = Array.from({ length: span.days }, (_, index) => {
    const day = byIndex.get(index);
    const level = severity(day?.counts);
    const height = level === undefined ? 1 : CLEAN_HEIGHT + (level && 4 + 4 * level);
    return svg("rect", {
      class: level === undefined ? "none" : level ? "bad" : "good",
      x: `${index * step}%`, width: `${step * 0.76}%`, y: HEIGHT - height, height, rx: 1,
    }, svg("title", {}, day ? dayTitle(day) : `${dayText(span.since + index * DAY)}: no data`));
  });
  const marks = trend.driver_changes.map((change) => svg("svg",
    { class: "change", x: `${(dayIndex(span, change.at) + 0.38) * step}%`, y: HEIGHT + 5 },
    svg("path", { d: "M0-3.5l3.5 3.5-3.5 3.5-3.5-3.5z" },
      svg("title", {}, `${dayText(change.at)}: ${changeText(change)}`))));
  const failingDays = trend.days.filter((day) => failures(day.counts)).length;
  const label = `failures on ${failingDays} of ${trend.days.length} days with results`;
  return svg("svg", { class: "strip", role: "img", "aria-label": label }, ...bars, ...marks);
}

/**
 * Says when the current streak of failures began. Days with no results are ignored.
 * @param {Trend} trend
 */
export function failingSince({ days }) {
  const withResults = days.filter((day) => severity(day.counts) !== undefined);
  const lastClean = withResults.map((day) => failures(day.counts)).lastIndexOf(0);
  const firstFailing = withResults[lastClean + 1];
  const lastFailing = withResults.filter((day) => failures(day.counts)).at(-1);
  if (!firstFailing) {
    return lastFailing && muted(`last failed ${dayText(lastFailing.at)}`);
  }
  return html("span", { class: "bad" },
    `since ${dayText(firstFailing.at)}`, lastClean < 0 && muted(" or before"));
}
