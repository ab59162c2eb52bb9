/** One run: its findings, its jobs, and its tests by device. */

import { actionButton } from "./actions.js";
import { address } from "./address.js";
import { ApiError, apiUrl, get, keepTheRest } from "./api.js";
import { html } from "./dom.js";
import { findingsSection, standingsByName } from "./findings.js";
import { countsText, number } from "./format.js";
import { status } from "./status.js";
import { commitLabel, deviceLabel, jobLabel, runLink } from "./subjects.js";
import { COUNT_COLUMNS, cell, countCells, row, table } from "./tables.js";
import { testTableSection } from "./test_table.js";
import { jobsDone, timeTaken } from "./view_runs.js";
import {
  advice, countingPager, facts, failedSection, heading, link, quiet, readPlace, section, switcher,
  timeAgo,
} from "./widgets.js";

/** @import {Context, Explanation, Job, Page, Run, RunPage, TestTable} from "./types.js" */

const JOBS = 10;
const TESTS = 40;
/** A large run's results are reloaded after this time, or once this share more is done. */
const LARGE_RUN = 100;
const RELOAD_MS_PER_JOB = 20;
const RELOAD_SHARE = 0.25;

const COLUMNS = {
  job: "job", verdict: "verdict", subject: "device", reason: "", ...COUNT_COLUMNS, took: "took",
};

/** @param {Job} job */
function wordFor(job) {
  return job.verdict ?? job.state;
}

/** @param {Job} job */
function jobRow(job) {
  const href = address(`jobs/${job.id}`);
  return row(job.id,
    cell("job", jobLabel(job)),
    cell("verdict", link(href, status(wordFor(job))),
      job.attempts > 1 && html("span", { class: "detail" }, `attempt ${job.attempts}`)),
    cell("subject", job.device ? deviceLabel(job.device) : quiet(job.where)),
    cell("reason", (job.verdict !== "passed" || job.used_device === "no") && job.reason),
    ...countCells(job.counts),
    cell("took", timeTaken(job)));
}

/**
 * @param {RunPage} run
 * @param {Context["query"]} query
 */
function jobsSection({ jobs, tally, job_count: jobCount }, query) {
  const choices = Object.fromEntries(
    tally.map(({ status: word, count }) => [word, `${number(count)} ${word}`]));
  const note = jobCount > JOBS && tally.length > 1 || query.status
    ? switcher("status", query.status, { "": "All", ...choices }, "jobs-cursor")
    : Object.values(choices).join(", ");
  const total = query.status
    ? tally.find(({ status: word }) => word === query.status)?.count ?? 0
    : jobCount;
  const start = readPlace(query["jobs-cursor"]);
  return section("jobs", "Jobs", note,
    jobs.length ? table(COLUMNS, jobs.map(jobRow)) : advice("No job matches."),
    countingPager("jobs-cursor", { start, size: JOBS, total, noun: "Jobs" }));
}

/** @param {Run} run */
function summary(run) {
  const { project, branch } = run;
  return html("div", { id: "summary", class: "panel" }, facts("strip", [
    ["Project", link(address("runs", { project }), project)],
    ["Branch", branch && link(address("commits", { project, branch }), branch)],
    ["Commit", commitLabel(run)],
    ["Started by", run.origin],
    ["Retry of", run.retry_of !== undefined && runLink(run.retry_of)],
    ["Submitted", timeAgo(run.created_at)],
    ["Took", timeTaken(run)],
    ["Jobs", jobsDone(run)],
    ["Tests", run.jobs_done > 0 && countsText(run.counts)],
  ]));
}

/**
 * Each of these three answers costs the server time in proportion to the run's jobs.
 * @param {string} path
 * @param {Context["query"]} query
 */
async function loadResults(path, query) {
  /** @type {RunPage} */
  const run = await get(path,
    { status: query.status, cursor: readPlace(query["jobs-cursor"]), limit: JOBS });
  // One device has nothing to differ from.
  const isComparison = run.device_count > 1;
  const differing = Number(isComparison && !query.rows);
  /** @type {[Explanation | ApiError, TestTable | ApiError]} */
  const [explanation, tests] = await Promise.all([
    get(`${path}/explain`).catch(keepTheRest),
    get(`${path}/table`, { differing, cursor: query.cursor, limit: TESTS }).catch(keepTheRest),
  ]);
  return { run, isComparison, explanation, tests, key: address(path, query), at: Date.now() };
}

/** @type {Awaited<ReturnType<typeof loadResults>> | undefined} */
let loaded;

/**
 * Keeps the cost of watching a large run linear in its size. Between loads of its results, only
 * its progress and the jobs on the page are brought up to date.
 * @param {string} path
 * @param {Context["query"]} query
 */
async function currentResults(path, query) {
  const old = loaded?.key === address(path, query) ? loaded : undefined;
  if (old && old.run.state !== "done" && old.run.job_count > LARGE_RUN
    && Date.now() - old.at < old.run.job_count * RELOAD_MS_PER_JOB) {
    const { run } = old;
    /** @type {Run & {jobs: Job[]}} */
    const now = await get(path, { since: "now", also: run.jobs.map(({ id }) => id).join(",") });
    if (now.state !== "done" && now.jobs_done - run.jobs_done < run.job_count * RELOAD_SHARE) {
      const jobs = run.jobs.map((job) => now.jobs.find(({ id }) => id === job.id) ?? job);
      return { ...old, run: { ...run, ...now, jobs }, asOf: run.jobs_done };
    }
  }
  const fresh = await loadResults(path, query);
  loaded = fresh;
  return { ...fresh, asOf: fresh.run.jobs_done };
}

/**
 * @param {Context} context
 * @returns {Promise<Page>}
 */
export async function runView({ id, query, rights }) {
  const path = `runs/${id}`;
  const { run, isComparison, explanation, tests, asOf } = await currentResults(path, query);
  const word = run.verdict ?? run.state;
  const standings = explanation instanceof ApiError ? new Map() : standingsByName(explanation);
  const isDone = run.state === "done";
  const junit = apiUrl(`${path}/export`, { format: "junit" });
  const actions = [
    isDone && html("a", { class: "button", href: junit, download: `run-${id}.xml` }, "JUnit XML"),
    word !== "passed" && actionButton(rights, isDone ? "retry" : "cancel", path, `run ${id}`),
  ];
  return {
    title: `Run ${id}: ${word}`,
    content: [
      heading(`Run ${id}`, [status(word)], actions),
      summary(run),
      asOf < run.jobs_done && html("p", { id: "as-of", class: "quiet" },
        `Counts, findings and tests are from when ${number(asOf)} jobs were done.`),
      explanation instanceof ApiError
        ? failedSection("findings", "Findings", explanation)
        : findingsSection(explanation, run.project),
      jobsSection(run, query),
      ...(run.left_out ?? []).map((text) => html("p", { class: "quiet" }, `Left out: ${text}`)),
      tests instanceof ApiError
        ? failedSection("tests", "Tests by device", tests)
        : testTableSection(tests, standings, query, isComparison),
    ],
  };
}
