/** The page of one test: its history, duration and flakiness on each device. */

import { get, serverNow } from "./api.js";
import { html, svg } from "./dom.js";
import { filterBar, nameMenus, periodMenu, readDays } from "./filters.js";
import {
  DAY, countsText, daysText, failures, joinWithDots, number, period, plural, testDuration,
} from "./format.js";
import { commitLabel, deviceLabel, groupName, modelOf, shortCommit } from "./labels.js";
import { plainText } from "./log_text.js";
import { status, statusBox, toneOf, worstFirst } from "./status.js";
import { cell, passRate, row, table } from "./tables.js";
import { pageUrl, urlWithFilter } from "./url.js";
import {
  cursorPager, emptyState, heading, link, muted, offsetPager, parseOffset, section, switcher,
  timeAgo,
} from "./widgets.js";

/** @import {Context, Counts, History, Names, Page, PastResult} from "./types.js" */
/**
 * One table row: the results of a device or of a model, newest first.
 * @typedef {{id?: number, label: Node, results: PastResult[], counts: Counts, flakes: number,
 *   median?: number}} HistoryRow
 */

const RESULTS = 2000;
const MAX_EMPTY_PAGES = 5;
const LINES = 15;
const BOXES = 20;
const CAUSES = 10;
const FAILURES = 8;
const HEIGHT = 22;

const COLUMNS = {
  history: "results, newest last",
  rate: "pass rate",
  amount: "flakes",
  duration: "duration and median",
  action: "",
};

/** @param {PastResult} result */
function resultBox(result) {
  const { status: word, flake, commit, run, job, device, finished_at: at } = result;
  return statusBox(flake ? "flaky" : word, {
    href: pageUrl(`jobs/${job}`),
    title: joinWithDots(flake && word !== "flaky" ? `${word}, a flake` : word, `run ${run}`,
      commit && shortCommit(commit), device.attrs.driver, new Date(at).toLocaleString()),
  });
}

/**
 * @param {PastResult[]} results
 * @param {number} longest the longest duration on any device, so that all rows share one scale
 */
function durationBars(results, longest) {
  const first = BOXES - results.length;
  const bars = results.map(({ microseconds: time, status: word, run }, index) => {
    const height = Math.max(1, HEIGHT * (time ?? 0) / longest);
    return time !== undefined && word !== "skipped" && svg("rect",
      { class: "active", x: 5 * (first + index), width: 4, y: HEIGHT - height, height },
      svg("title", {}, `run ${run}: ${testDuration(time)}`));
  });
  return svg("svg", { width: 5 * BOXES, height: HEIGHT, "aria-hidden": "true" }, ...bars);
}

/**
 * @param {History} history
 * @returns {HistoryRow[]}
 */
function deviceLines({ devices, results }) {
  const byDevice = Map.groupBy(results, (result) => result.device.id);
  return devices.map(({ device, counts, flakes, median_microseconds: median }) => ({
    id: device.id, label: deviceLabel(device), results: byDevice.get(device.id) ?? [], counts,
    flakes, median,
  }));
}

/**
 * Groups the results by model, and shows the worst result of each run. A suite that runs on any one
 * device of a model has a complete history only in this form.
 * @param {History} history
 * @returns {HistoryRow[]}
 */
function modelLines({ results }) {
  const byModel = Map.groupBy(results, (result) => modelOf(result.device.attrs));
  return [...byModel].map(([model, own]) => {
    /** @param {...string} words */
    const count = (...words) => own.filter((result) => words.includes(result.status)).length;
    const times = own.filter((result) => result.status !== "skipped")
      .flatMap((result) => result.microseconds ?? []).sort((a, b) => a - b);
    const devices = new Set(own.map((result) => result.device.id)).size;
    return {
      label: html("div", { class: "label" }, html("span", { class: "name", title: model }, model),
        html("span", { class: "detail" }, plural(devices, "device"))),
      results: [...Map.groupBy(own, (result) => result.run).values()]
        .flatMap((ofRun) => ofRun.sort(worstFirst).slice(0, 1)),
      counts: {
        passed: count("passed", "flaky"), failed: count("failed"), crashed: count("crashed"),
        skipped: count("skipped"), flaky: count("flaky"),
      },
      flakes: own.filter((result) => result.flake).length,
      median: times[Math.floor(times.length / 2)],
    };
  });
}

/**
 * @param {HistoryRow[]} lines
 * @param {boolean} hasOlder whether filtering by one device would show older results
 */
function lineRows(lines, hasOlder) {
  const longest = Math.max(1, ...lines.flatMap(({ results }) => results.slice(0, BOXES))
    .map((result) => result.microseconds ?? 0));
  return lines.map(({ id, label, results, counts, flakes, median }) => {
    const latest = results.slice(0, BOXES).reverse();
    return row(id,
      cell("identity", label),
      cell("history", html("div", { class: "result-boxes" }, ...latest.map(resultBox))),
      cell("rate", html("div", { title: countsText(counts) }, passRate(counts))),
      cell("amount", flakes ? number(flakes) : muted("0")),
      cell("duration", median !== undefined
        && html("div", { class: "bar-with-value" },
          durationBars(latest, longest), testDuration(median))),
      cell("action", hasOlder && id !== undefined
        && link(urlWithFilter({ device: id }), "Older results")));
  });
}

/**
 * Returns whether the server chose an earlier period because the requested one had no results.
 * @param {History} history
 * @param {number} days
 */
function isEarlier({ since }, days) {
  return since + days * DAY < serverNow();
}

/**
 * @param {History} history
 * @param {Context["query"]} query
 */
function spanText(history, query) {
  const { results } = history;
  const days = readDays(query);
  const times = results.map((result) => result.finished_at);
  const isWholePeriod = !query.cursor && results.length < RESULTS && !isEarlier(history, days);
  return times.length > 0 && `from ${plural(times.length, "result")} of ${
    isWholePeriod ? period(days) : daysText(Math.min(...times), Math.max(...times))} `;
}

/**
 * @param {History} history
 * @param {Context["query"]} query
 */
function devicesSection(history, query) {
  const { devices, results, next } = history;
  const days = readDays(query);
  const hasTooManyDevices = devices.length > LINES;
  const noun = hasTooManyDevices && !query.each ? "model" : "device";
  const lines = (noun === "model" ? modelLines(history) : deviceLines(history))
    .sort((a, b) => failures(b.counts) - failures(a.counts) || b.flakes - a.flakes);
  const offset = parseOffset(query["device-cursor"]);
  const start = offset < lines.length ? offset : 0; // an older page may have fewer devices
  const rows = lineRows(lines.slice(start, start + LINES),
    results.length === RESULTS && !query.device);
  const note = html("span", {}, spanText(history, query),
    query.device && results.length > 0 && "· ",
    query.device && link(urlWithFilter({ device: undefined }), "All devices"),
    hasTooManyDevices
      && switcher("each", query.each, { "": "By model", device: "By device" }, "device-cursor"));
  return section("by-device", `By ${noun}`, note,
    !query.cursor && isEarlier(history, days)
      && emptyState(`There are no results from ${period(days)}. These are the latest ones.`),
    rows.length
      ? table({ identity: noun, ...COLUMNS }, rows)
      : emptyState(next === undefined ? "No results." : "None on this page; try older ones."),
    offsetPager("device-cursor", { start, size: LINES, total: lines.length, noun: "Rows" }),
    cursorPager("cursor", query.cursor, next, ["Newest results", "Older results"]));
}

/**
 * @param {PastResult[]} results failures with the same cause, newest first
 * @param {number} index
 */
function causeItem(results, index) {
  const devices = new Set(results.map((result) => result.device.id)).size;
  const [newest] = results;
  const message = plainText(newest?.message ?? "The test gave no message.");
  return newest && html("details", { class: "failure", open: !index && "" },
    html("summary", {}, status(newest.status),
      html("span", { class: "name" },
        `${plural(results.length, "time")} on ${plural(devices, "device")}`),
      html("span", { class: "muted message" }, message)),
    html("pre", {}, message),
    html("ul", { class: "occurrences" }, ...results.slice(0, FAILURES).map(
      (result) => html("li", {},
        link(pageUrl(`jobs/${result.job}`), `job ${result.job}`),
        html("span", {}, groupName(result)), commitLabel(result),
        muted(timeAgo(result.finished_at))))),
    newest.signature
      && link(pageUrl("tests", { signature: newest.signature }), "Every job with this cause"));
}

/** @param {PastResult[]} results */
function failuresSection(results) {
  const failed = results.filter((result) => ["bad", "flaky"].includes(toneOf(result.status)));
  const causes = [...Map.groupBy(failed, (result) => result.signature ?? result.message).values()];
  return causes.length > 0 && section("failures", "Failures",
    joinWithDots("by cause, newest first",
      causes.length > CAUSES && `${CAUSES} of ${causes.length}`),
    ...causes.slice(0, CAUSES).map(causeItem));
}

/**
 * A brief response includes a device's attributes only when they change. This fills in the rest.
 * @param {PastResult[]} results
 */
function restoreAttributes(results) {
  const known = new Map();
  for (const { device } of results) {
    device.attrs ??= known.get(device.id);
    known.set(device.id, device.attrs);
  }
}

/**
 * The server scans a limited number of the suite's jobs for each page. All of them may be newer
 * than the test's last result, so this skips a few empty pages.
 * @param {Context} context
 */
async function getHistory({ id, query }) {
  const { branch, device, cursor } = query;
  const asked = { branch, device, days: readDays(query), brief: 1, limit: RESULTS };
  /** @type {History} */
  let history = await get(`tests/${id}/history`, { ...asked, cursor });
  for (let empty = 1; !history.results.length && history.next && empty < MAX_EMPTY_PAGES; empty++) {
    history = await get(`tests/${id}/history`, { ...asked, cursor: history.next });
  }
  restoreAttributes(history.results);
  return history;
}

/**
 * @param {Context} context
 * @returns {Promise<Page>}
 */
export async function testView(context) {
  const { query } = context;
  const history = await getHistory(context);
  const { name, project, suite } = history.test;
  /** @type {Names} */
  const names = await get("names", { project });
  return {
    title: name,
    content: [
      heading(name, [muted(joinWithDots(project, suite))],
        [filterBar(nameMenus(query, names).branch, periodMenu(readDays(query)))]),
      devicesSection(history, query),
      failuresSection(history.results),
    ],
  };
}
