/** The Farm view: the hosts with their devices and driver problems, and the queue. */

import { actionButton } from "./actions.js";
import { ApiError, catchSectionError, get } from "./api.js";
import { html, svg } from "./dom.js";
import { choicesWithAll, deviceField, filterBar, menu } from "./filters.js";
import { joinWithDots, number, plural, sentence, size } from "./format.js";
import { deviceState, jobLabel, modelOf, noAgentsMessage, runLink } from "./labels.js";
import { status } from "./status.js";
import { cell, row, table } from "./tables.js";
import { pageUrl } from "./url.js";
import {
  cursorPager, emptyState, hiddenHeading, link, muted, offsetPager, parseOffset, section, tag, tile,
  timeAgo,
} from "./widgets.js";

/** @import {AdminState, Context, Device, Farm, Host, Job, Page, Permissions} from "./types.js" */

const HOSTS = 12;
const WAITING_JOBS = 8;
const OUT_OF_SERVICE = ["quarantined", "missing", "offline", "held", "draining"];
/** @type {Record<string, string>} */
const ADMIN_STATE_LABELS = {
  hold: "on hold", drain: "drained", quarantine: "quarantined", retire: "retired",
};

const DEVICE_COLUMNS = {
  identity: "device",
  state: "state",
  activity: "",
  driver: "driver",
  memory: "memory",
  temperature: "temperature",
  action: "",
};
const QUEUE_COLUMNS = {
  job: "job", project: "project", run: "run", reason: "why it is waiting", when: "queued",
};

/** @param {Farm} farm */
export function serviceTile({ states }) {
  const out = OUT_OF_SERVICE.filter((state) => states[state]);
  const working = (states.idle ?? 0) + (states.busy ?? 0);
  const total = out.reduce((sum, state) => sum + (states[state] ?? 0), working);
  return tile("service-tile", {
    name: "Devices in service",
    value: `${number(working)} of ${number(total)}`,
    tone: working < total && "warning",
    note: out.map((state) => `${states[state]} ${state}`).join(", ") || "all are in service",
    href: pageUrl("farm"),
  });
}

/** @param {Farm} farm */
export function workTile({ jobs }) {
  return tile("work-tile", {
    name: "Jobs running",
    value: number(jobs.running),
    note: jobs.queued ? `${number(jobs.queued)} waiting` : "none waiting",
    href: pageUrl("farm"),
  });
}

/** @param {Farm} farm */
function problemsTile({ hosts_with_problems: count }) {
  return tile("problems-tile", {
    name: "Driver problems",
    value: count ? `on ${plural(count, "host")}` : "none",
    tone: count > 0 && "warning",
    note: count ? "listed first below" : "reported by agents",
  });
}

/** @param {Device} device */
export function memoryUse({ readings, attrs }) {
  const total = readings?.memory_total ?? attrs.memory;
  const used = readings?.memory_used;
  if (used === undefined || !total) {
    return total !== undefined && muted(size(total));
  }
  return html("div", { class: "bar-with-value" },
    svg("svg", { class: "bar", "aria-hidden": "true" },
      svg("rect", { class: "track", width: "100%", height: 8 }),
      svg("rect", { class: "active", width: `${Math.min(100, 100 * used / total)}%`, height: 8 })),
    `${size(used)} of ${size(total)}`);
}

/** @param {Device} device */
export function temperatureOf({ readings }) {
  return readings?.temperature !== undefined && `${readings.temperature} °C`;
}

/** @param {AdminState | undefined} order */
export function adminStateTag(order) {
  return order
    && tag(`${ADMIN_STATE_LABELS[order.kind] ?? order.kind}${order.by ? ` by ${order.by}` : ""}`);
}

/**
 * Returns why a device is out of service. An admin state without a note is already shown by its
 * tag, so the health reason is returned instead.
 * @param {Device} device
 */
export function reasonOf({ order, health, reason }) {
  return order && !order.note ? health?.reason : reason;
}

/**
 * Returns no button if the admin state is set on the whole host, since only the host's button can
 * clear it.
 * @param {Permissions} permissions
 * @param {Device} device
 */
export function drainOrResumeButton(permissions, { id, order, state }) {
  const isOut = order !== undefined || state === "held" || state === "quarantined";
  return order?.to !== "host"
    && actionButton(permissions, isOut ? "resume" : "drain", `devices/${id}`, `device ${id}`);
}

/**
 * @param {Device} device
 * @param {Host} host
 * @param {Permissions} permissions
 */
function deviceRow(device, host, permissions) {
  const { id, attrs, jobs = [] } = device;
  const isShownOnHost = !host.online || device.order?.to === "host";
  return row(id,
    cell("identity", html("span", { class: "id" }, `#${id}`),
      html("a", { class: "name", href: pageUrl(`devices/${id}`) }, modelOf(attrs)),
      attrs.type !== undefined && attrs.type !== "gpu" && tag(attrs.type)),
    cell("state", deviceState(device)),
    cell("activity", ...jobs.slice(0, 3).map((job) => link(pageUrl(`jobs/${job}`), `job ${job}`)),
      jobs.length > 3 && muted(`and ${jobs.length - 3} more`),
      !isShownOnHost && adminStateTag(device.order), !isShownOnHost && reasonOf(device)),
    cell("driver", attrs.driver),
    cell("memory", memoryUse(device)),
    cell("temperature", temperatureOf(device)),
    cell("action", drainOrResumeButton(permissions, device)));
}

/**
 * @param {Host} host
 * @param {Permissions} permissions
 */
function hostRows(host, permissions) {
  const { id, name, order, devices, problems = [] } = host;
  const span = Object.keys(DEVICE_COLUMNS).length;
  const platform = devices.map((device) => device.attrs.platform).find(Boolean);
  return html("tbody", { id: `host-${id}` },
    html("tr", { class: "group" },
      html("th", { colspan: span - 1, scope: "rowgroup" },
        html("strong", {}, name),
        !host.online && status("offline"),
        adminStateTag(order),
        muted(joinWithDots(order?.note, typeof platform === "string" && platform))),
      cell("action", actionButton(permissions, order ? "resume" : "drain", `hosts/${id}`, name))),
    ...problems.map(({ api, message }) => html("tr", { class: "problem" },
      html("td", { colspan: span }, status("driver problem"), api && tag(api), " ", message))),
    ...devices.map((device) => deviceRow(device, host, permissions)));
}

/**
 * @param {{jobs: Job[], next?: number}} queue
 * @param {string | undefined} cursor
 */
function queueSection({ jobs, next }, cursor) {
  const rows = jobs.map((job) => row(job.id,
    cell("job", jobLabel(job)),
    cell("project", job.project),
    cell("run", runLink(job.run)),
    cell("reason", job.reason),
    cell("when", timeAgo(job.queued_at))));
  return (rows.length > 0 || cursor !== undefined) && section("queue", "Queue", "oldest first",
    rows.length ? table(QUEUE_COLUMNS, rows) : emptyState("No more jobs are waiting."),
    cursorPager("queue-cursor", cursor, next, ["Oldest", "Newer"]));
}

/**
 * @param {Context} context
 * @returns {Promise<Page>}
 */
export async function farmView({ query, permissions, deviceCount }) {
  const { where, state } = query;
  const start = parseOffset(query.cursor);
  /** @type {[Farm | ApiError, {jobs: Job[], next?: number}]} */
  const [farm, queue] = await Promise.all([
    get("farm", { where, state, cursor: start, limit: HOSTS }).catch(catchSectionError),
    get("queue", { state: "queued", cursor: query["queue-cursor"], limit: WAITING_JOBS }),
  ]);
  const filters = filterBar(
    menu("State", "state", state, choicesWithAll(["idle", "busy", ...OUT_OF_SERVICE, "retired"])),
    deviceField(where));
  if (farm instanceof ApiError) {
    const errorSection = section("hosts", "Hosts", "", emptyState(sentence(farm.message)));
    return { title: "Farm", content: [hiddenHeading("Farm"), filters, errorSection] };
  }
  const nothing = deviceCount ? emptyState("No device matches.") : noAgentsMessage();
  return {
    title: "Farm",
    content: [
      hiddenHeading("Farm"),
      deviceCount > 0 && filters,
      deviceCount > 0
        && html("div", { id: "tiles" }, serviceTile(farm), problemsTile(farm), workTile(farm)),
      queueSection(queue, query["queue-cursor"]),
      section("hosts", "Hosts",
        `${plural(farm.host_count, "host")}; those with problems come first`,
        farm.hosts.length
          ? table(DEVICE_COLUMNS, farm.hosts.map((host) => hostRows(host, permissions)))
          : nothing,
        offsetPager("cursor", { start, size: HOSTS, total: farm.host_count, noun: "Hosts" })),
    ],
  };
}
