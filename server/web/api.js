/** The client for the server's API. Paths are relative, so they work under a proxy's prefix. */

import { queryText } from "./url.js";

/** @import {Permissions, Query} from "./types.js" */

const TIMEOUT_MS = 15_000;
const GATEWAY_STATUSES = [502, 503, 504];
/** Protects against CSRF: another site cannot add this header to a request. */
const PAGE_HEADER = { "CI-Farm-Page": "1" };

let clockOffset = 0;

export class ApiError extends Error {
  /**
   * @param {number} status the HTTP status, or 0 if there was no response
   * @param {string} message
   */
  constructor(status, message) {
    super(message);
    this.status = status;
  }

  get isUnreachable() {
    return this.status === 0 || GATEWAY_STATUSES.includes(this.status);
  }

  get isDenied() {
    return this.status === 401 || this.status === 403;
  }
}

/**
 * A catch() handler for a request that fills one section of a view. Returns the error, so that the
 * section can show it and the rest of the view still loads. Rethrows errors that affect the whole
 * page.
 * @param {unknown} error
 */
export function catchSectionError(error) {
  if (error instanceof ApiError && !error.isUnreachable && !error.isDenied) {
    return error;
  }
  throw error;
}

/** Returns the server's time, so that ages are correct even if the browser's clock is wrong. */
export function serverNow() {
  return Date.now() + clockOffset;
}

/**
 * @param {string} path
 * @param {Query} [query]
 */
export function apiUrl(path, query = {}) {
  return `api/v1/${path}${queryText(query)}`;
}

/** @returns {never} */
function throwTruncated() {
  throw new ApiError(0, "the response was truncated, or did not come from the server");
}

/**
 * @param {string} url
 * @param {RequestInit} [options]
 */
async function request(url, options) {
  let response;
  try {
    response = await fetch(url, { ...options, signal: AbortSignal.timeout(TIMEOUT_MS) });
  } catch {
    throw new ApiError(0, "the server is unreachable");
  }
  clockOffset = Date.parse(response.headers.get("Date") ?? "") - Date.now() || 0;
  if (!response.ok) {
    const body = await response.json().catch(() => undefined);
    throw new ApiError(response.status, body?.error ?? `HTTP status ${response.status}`);
  }
  return response;
}

/**
 * @param {string} path
 * @param {Query} [query]
 */
export async function get(path, query) {
  return (await request(apiUrl(path, query))).json().catch(throwTruncated);
}

/**
 * @param {string} path
 * @param {Query} query
 * @param {number} start
 * @param {number} end the offset after the last byte
 */
export async function getBytes(path, query, start, end) {
  const headers = { Range: `bytes=${start}-${end - 1}` };
  const response = await request(apiUrl(path, query), { headers });
  if (response.status !== 206) {
    await response.body?.cancel();
    throw new ApiError(response.status, "a proxy removes the Range header; let it through");
  }
  return new Uint8Array(await response.arrayBuffer().catch(throwTruncated));
}

/**
 * @param {"POST" | "DELETE"} method
 * @param {string} path
 * @param {object} [body]
 */
export async function send(method, path, body) {
  const options = { method, headers: PAGE_HEADER, body: body && JSON.stringify(body) };
  return (await request(apiUrl(path), options)).json().catch(throwTruncated);
}

/**
 * Exchanges a token or a one-time code for a session cookie.
 * @param {string} secret
 * @returns {Promise<Permissions>}
 */
export async function openSession(secret) {
  // fetch() reports an invalid header value just like a network error, so check the value here.
  if (!/^[!-~]+$/.test(secret)) {
    throw new ApiError(401, "this is not a token; paste the one line of admin.token");
  }
  const options = { method: "POST", headers: { Authorization: `Bearer ${secret}` } };
  return (await request(apiUrl("session"), options)).json().catch(throwTruncated);
}
