/** The home page, Pass rates: which devices are failing, since when, and why. */

import { ApiError, catchSectionError, get, serverNow } from "./api.js";
import { rateChart } from "./chart.js";
import { html } from "./dom.js";
import {
  GROUPS, deviceField, filterBar, menu, nameMenus, periodMenu, readDays, readGroup,
} from "./filters.js";
import { briefFindingsSection } from "./findings.js";
import {
  DAY, dayText, failures, joinWithDots, number, percentText, period, plural,
} from "./format.js";
import { heatMap } from "./heat_map.js";
import {
  deviceLabel, deviceState, groupName, noAgentsMessage, selectorOf, shortCommit,
} from "./labels.js";
import { toneOf } from "./status.js";
import { COUNT_COLUMNS, cell, countCells, passRate, row, table } from "./tables.js";
import { failingSince, trendStrip } from "./trend.js";
import { pageUrl, urlWithFilter } from "./url.js";
import { serviceTile, workTile } from "./view_farm.js";
import { runsTable } from "./view_runs.js";
import {
  columns, emptyState, failedSection, hiddenHeading, link, offsetPager, parseOffset, section, tile,
} from "./widgets.js";

/** @import {Context, Farm, Names, Page, Run, Trend, Trends} from "./types.js" */
/** @import {Span} from "./trend.js" */

const TITLE = "Pass rates";
const ROWS = 15;
const MODEL_ROWS = 6;
const RECENT_RUNS = 8;

/**
 * @param {Trend} trend
 * @param {string} group
 */
function groupLabel(trend, group) {
  const where = selectorOf(trend, group);
  const href = where && urlWithFilter({ group: undefined, where });
  return html(href ? "a" : "span", { class: "name", href }, groupName(trend));
}

/**
 * @param {Trend[]} trends
 * @param {string} group
 * @param {Span} span
 */
function ratesTable(trends, group, span) {
  const isByDevice = group === "device";
  const headings = {
    identity: GROUPS[group] ?? group,
    ...isByDevice && { state: "state" },
    rate: "pass rate",
    trend: "by day",
    since: "failing",
    ...COUNT_COLUMNS,
  };
  return table(headings, trends.map((trend) => row(trend.device?.id,
    cell("identity", trend.device ? deviceLabel(trend.device) : groupLabel(trend, group)),
    trend.device && cell("state", deviceState(trend.device)),
    cell("rate", passRate(trend.counts)),
    cell("trend", trendStrip(trend, span)),
    cell("since", failingSince(trend)),
    ...countCells(trend.counts))));
}

/**
 * @param {Trends} trends
 * @param {string} group
 * @param {number} days
 */
function failingTile({ last_failures: last, rows }, group, days) {
  const hasResults = rows.some((trend) => trend.counts);
  if (group !== "device") {
    return false;
  }
  const isToday = last !== undefined && serverNow() - last.at < DAY;
  const earlier = last
    ? `${plural(last.devices, "device")} on ${dayText(last.at)}`
    : `none in ${period(days)}`;
  return tile("failing-tile", {
    name: "Devices failing today",
    value: hasResults || last ? number(isToday ? last.devices : 0) : "no data",
    tone: isToday && "bad",
    note: isToday ? "listed first below" : earlier,
  });
}

/**
 * @param {Trends} trends
 * @param {number} days
 */
function rateTile({ total }, days) {
  const counts = total?.counts;
  const resultCount = (counts?.passed ?? 0) + failures(counts);
  return total && tile("rate-tile", {
    name: `Pass rate, ${period(days).replace("the ", "")}`,
    value: percentText(counts),
    note: resultCount
      ? `${number(failures(counts))} of ${plural(resultCount, "result")} failed`
      : "no test has run",
  });
}

/**
 * Explains the newest failed run, unless a later run of the same project and branch has passed.
 * @param {Run[]} runs newest first
 */
function latestFailure(runs) {
  const failed = runs.find((run, index) => toneOf(run.verdict ?? "") === "bad"
    && !runs.slice(0, index).some((later) => later.verdict === "passed"
      && later.project === run.project && later.branch === run.branch));
  return failed && briefFindingsSection(failed.id, {
    title: "Latest failure",
    href: pageUrl(`runs/${failed.id}`),
    text: joinWithDots(`Run ${failed.id}`, failed.project, failed.branch,
      failed.commit && shortCommit(failed.commit)),
  });
}

/**
 * @param {Trends} trends
 * @param {{group: string, days: number, start: number, branch?: string}} choices
 * @param {Trends | false} models the trends by model, if the devices do not fit on one page
 */
function trendSections(trends, { group, days, start, branch }, models) {
  const span = { since: trends.since, days };
  const noun = GROUPS[group] ?? group;
  const hasMoreRows = trends.rows.length < trends.row_count;
  return [
    section("rates", `By ${noun}`, "The most recent failures come first. Days are in UTC.",
      trends.rows.length ? ratesTable(trends.rows, group, span) : emptyState("Nothing matches."),
      offsetPager("cursor", { start, size: ROWS, total: trends.row_count, noun: "Rows" })),
    columns("breakdown",
      section("by-suite", "By suite", hasMoreRows && "for the rows above",
        ...heatMap(trends.rows, { group, branch })),
      section("over-time", "Over time",
        models ? "by model" : trends.row_count > 5 && "for the first rows",
        rateChart((models || trends).rows, trends.total?.days, span))),
  ];
}

/**
 * Summarizes the farm by model when its devices do not fit on one page.
 * @param {Trends} models
 * @param {number} days
 */
function modelsSection({ rows, row_count: count, since }, days) {
  return rows.length > 0 && section("by-model", "By model",
    count > rows.length && link(urlWithFilter({ group: "model" }), `All ${count} models`),
    ratesTable(rows, "model", { since, days }));
}

/**
 * @param {Context} context
 * @returns {Promise<Page>}
 */
export async function ratesView({ query, deviceCount }) {
  if (!deviceCount) {
    return {
      title: TITLE,
      content: [hiddenHeading(TITLE), section("rates", "Welcome", "", noAgentsMessage())],
    };
  }
  const { project, suite, branch } = query;
  const group = readGroup(query.group, "device");
  const days = readDays(query);
  const start = parseOffset(query.cursor);
  const where = group === "device" ? query.where : undefined;
  const hasTooManyDevices = group === "device" && !where && !start && deviceCount > ROWS;
  /** @type {[Trends | ApiError, Trends | false, Names, Farm, {runs: Run[]}]} */
  const [trends, models, names, farm, { runs }] = await Promise.all([
    get("trends", { project, suite, branch, days, group, where, cursor: start, limit: ROWS })
      .catch(catchSectionError),
    hasTooManyDevices
      && get("trends", { project, suite, branch, days, group: "model", limit: MODEL_ROWS })
        .catch((error) => !catchSectionError(error)),
    get("names", { project }),
    get("farm", { limit: 1 }),
    get("runs", { project, branch, limit: RECENT_RUNS }),
  ]);

  const filters = filterBar(...Object.values(nameMenus(query, names)), periodMenu(days),
    menu("Group by", "group", group, Object.entries(GROUPS)),
    group === "device" && deviceField(where));
  const body = trends instanceof ApiError
    ? [failedSection("rates", TITLE, trends)]
    : [
      html("div", { id: "tiles" }, rateTile(trends, days), failingTile(trends, group, days),
        serviceTile(farm), workTile(farm)),
      await latestFailure(runs),
      models && modelsSection(models, days),
      ...trendSections(trends, { group, days, start, branch }, models),
    ];
  const recent = section("runs", "Recent runs",
    link(pageUrl("runs", { project, branch }), "All runs"),
    runsTable(runs, Boolean(project ?? branch)));
  return { title: TITLE, content: [hiddenHeading(TITLE), filters, ...body, recent] };
}
