/** Labels for devices, groups of devices, commits and jobs, which all views share. */

import { copyable } from "./actions.js";
import { html } from "./dom.js";
import { joinWithDots } from "./format.js";
import { status } from "./status.js";
import { pageUrl } from "./url.js";
import { emptyState, link, tag } from "./widgets.js";

/** @import {Attributes, Device, DeviceGroup, Job} from "./types.js" */

const SHORT_COMMIT = 8;

/** @param {Attributes} attrs */
export function modelOf(attrs) {
  return attrs.model ?? attrs.type ?? "device";
}

/** @param {{id: number, attrs: Attributes}} device */
export function hostAndId({ id, attrs }) {
  return `${attrs.host} #${id}`;
}

/** @param {DeviceGroup} devices */
export function groupName({ device, value }) {
  return device ? joinWithDots(modelOf(device.attrs), hostAndId(device)) : value ?? "unknown";
}

/**
 * Shows the device's model above its host and id. The type is shown unless it is a GPU.
 * @param {{id: number, attrs: Attributes}} device
 */
export function deviceLabel(device) {
  const { attrs } = device;
  const detail = joinWithDots(hostAndId(device), attrs.type !== "gpu" && attrs.type, attrs.driver);
  return html("div", { class: "label" },
    html("a", { class: "name", href: pageUrl(`devices/${device.id}`), title: modelOf(attrs) },
      modelOf(attrs)),
    html("span", { class: "detail", title: detail }, detail));
}

/** @param {Device} device */
export function deviceState(device) {
  return status(device.checking ? "checking" : device.state, device.reason);
}

/**
 * Returns the selector that matches a row's devices. A selector's value cannot contain operators,
 * so a value with such characters is split, and each piece is matched as a substring.
 * @param {DeviceGroup} devices
 * @param {string} group
 */
export function selectorOf({ device, value }, group) {
  if (device || value === undefined) {
    return device && `id=${device.id}`;
  }
  const pieces = value.split(/[,|=<>~!]/).map((piece) => piece.trim()).filter(Boolean);
  return pieces[0] === value
    ? `${group}=${value}`
    : pieces.map((piece) => `${group}~${piece}`).join(",");
}

/** @param {string} commit */
export function shortCommit(commit) {
  return commit.slice(0, SHORT_COMMIT);
}

/** @param {{commit?: string, dirty?: boolean}} source */
export function commitLabel({ commit, dirty }) {
  return (commit !== undefined || dirty === true) && html("span", {},
    commit && html("code", { title: commit }, shortCommit(commit)),
    dirty && tag("modified", "The checkout had uncommitted changes"));
}

/** @param {Job} job */
export function jobName({ suite, shard, shards }) {
  return shards > 1 ? `${suite} ${shard + 1}/${shards}` : suite;
}

/** @param {Job} job */
export function jobLabel(job) {
  const name = jobName(job);
  return html("div", { class: "label" },
    html("a", { class: "name", href: pageUrl(`jobs/${job.id}`), title: name }, name),
    html("span", { class: "detail" }, `job ${job.id}`));
}

/** @param {number} id */
export function runLink(id) {
  return link(pageUrl(`runs/${id}`), `run ${id}`);
}

export function noAgentsMessage() {
  const server = new URL(".", location.href).href.replace(/\/$/, "");
  const isLoopback = /^(localhost|127\.[\d.]+|\[::1\])$/.test(location.hostname);
  const where = isLoopback
    ? "on this machine (another needs an address of the server that it can reach)"
    : "on a machine with devices to test";
  return emptyState(
    "No agent has joined yet. 'ci-farm add-host' prints the command that adds a machine. " +
    `Or start one by hand ${where}, with enroll.token from the server's data directory:`,
    copyable(`ci-agent --server ${server} --token-file enroll.token --data ~/ci-agent`));
}

export function noRunsMessage() {
  return emptyState("No runs yet. From your project's directory, run its tests on every device:",
    copyable("ci-farm run --each device -- COMMAND"));
}
