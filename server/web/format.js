/** Formats numbers, durations and dates. */

/** @import {Counts} from "./types.js" */

const SECOND = 1000;
const MINUTE = 60 * SECOND;
const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

/** @param {number} value */
export function number(value) {
  return value.toLocaleString("en-US");
}

/**
 * @param {number} count
 * @param {string} noun
 */
export function plural(count, noun) {
  return `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/**
 * Returns the pass rate, rounded down to a tenth so that any failure gives less than 100.
 * @param {Counts} counts
 * @returns {number | undefined} undefined if no test passed, failed or crashed
 */
export function percentPassed({ passed, failed, crashed }) {
  const total = passed + failed + crashed;
  return total ? Math.floor(passed * 1000 / total) / 10 : undefined;
}

/** @param {Counts | undefined} counts */
export function percentText(counts) {
  const percent = counts && percentPassed(counts);
  if (percent === undefined) {
    return "no data";
  }
  return percent === 100 ? "100%" : `${percent.toFixed(1)}%`;
}

/** @param {Counts | undefined} counts */
export function failures(counts) {
  return counts ? counts.failed + counts.crashed : 0;
}

/** @param {Counts} counts */
export function countsText(counts) {
  const given = Object.entries(counts).filter(([, count]) => count > 0);
  return given.map(([name, count]) => `${number(count)} ${name}`).join(", ") || "no tests";
}

/** @param {number} bytes */
export function size(bytes) {
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), 4);
  const unit = ["B", "KiB", "MiB", "GiB", "TiB"][power];
  return `${Number((bytes / 1024 ** power).toFixed(1))} ${unit}`;
}

/** @param {number} microseconds a test's duration, which is often far under a second */
export function testDuration(microseconds) {
  const milliseconds = microseconds / 1000;
  if (milliseconds >= MINUTE) {
    return duration(milliseconds);
  }
  return milliseconds < SECOND
    ? `${Number(milliseconds.toPrecision(3))} ms`
    : `${Number((milliseconds / SECOND).toPrecision(3))} s`;
}

/** @param {number} milliseconds */
export function duration(milliseconds) {
  const seconds = Math.floor(milliseconds / SECOND);
  const minutes = Math.floor(milliseconds / MINUTE);
  if (milliseconds < MINUTE) {
    return seconds < 1 ? "<1s" : `${seconds}s`;
  }
  if (milliseconds < HOUR) {
    return seconds % 60 ? `${minutes}m ${seconds % 60}s` : `${minutes}m`;
  }
  const hours = Math.floor(milliseconds / HOUR);
  return minutes % 60 ? `${hours}h ${minutes % 60}m` : `${hours}h`;
}

/** @param {number} milliseconds */
export function age(milliseconds) {
  if (milliseconds < MINUTE) {
    return "just now";
  }
  if (milliseconds < HOUR) {
    return `${Math.floor(milliseconds / MINUTE)} min ago`;
  }
  if (milliseconds < DAY) {
    return `${Math.floor(milliseconds / HOUR)} h ago`;
  }
  return `${plural(Math.floor(milliseconds / DAY), "day")} ago`;
}

const DAY_FORMAT = new Intl.DateTimeFormat("en-US",
  { month: "short", day: "numeric", timeZone: "UTC" });

/** @param {number} time shown in UTC, because the server counts results by UTC day */
export function dayText(time) {
  return DAY_FORMAT.format(time);
}

const DATE_FORMAT = new Intl.DateTimeFormat("en-US", { dateStyle: "medium", timeZone: "UTC" });

/**
 * Formats a range of UTC days, including the year.
 * @param {number} first
 * @param {number} last
 */
export function daysText(first, last) {
  return DATE_FORMAT.formatRange(first, last);
}

/** @param {number} days the number of UTC days, including today */
export function period(days) {
  return days === 1 ? "today (UTC)" : `the last ${days} days`;
}

/**
 * Turns a message from the server into a sentence, with a capital letter and a full stop.
 * @param {string} clause
 */
export function sentence(clause) {
  return `${clause.charAt(0).toUpperCase()}${clause.slice(1)}${/[.?]$/.test(clause) ? "" : "."}`;
}

/**
 * @param {...(string | false | undefined)} parts false and undefined parts are omitted
 */
export function joinWithDots(...parts) {
  return parts.filter(Boolean).join(" · ");
}
