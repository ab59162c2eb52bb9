/**
 * Builds and parses the dashboard's URLs, such as "#/runs/12?rows=all". The URL fragment holds the
 * view, its filters and its page, so that every state can be bookmarked.
 */

/** @import {Query} from "./types.js" */

/** @param {Query} query undefined and empty values are omitted */
export function queryText(query) {
  const given = Object.entries(query).filter(([, value]) => value !== undefined && value !== "");
  const text = new URLSearchParams(given.map(([key, value]) => [key, `${value}`])).toString();
  return text && `?${text}`;
}

/** @returns {{path: string, query: Record<string, string | undefined>}} */
export function parseLocation() {
  const [, path = "", query] = /^#\/([^?]*)(.*)$/s.exec(location.hash) ?? [];
  return { path, query: Object.fromEntries(new URLSearchParams(query)) };
}

/**
 * @param {string} path
 * @param {Query} [query]
 */
export function pageUrl(path, query = {}) {
  return `#/${path}${queryText(query)}`;
}

/**
 * Returns the current URL with some parameters changed.
 * @param {Query} changes
 */
export function urlWith(changes) {
  const { path, query } = parseLocation();
  return pageUrl(path, { ...query, ...changes });
}

/**
 * Like urlWith(), but also returns every list to its first page, as a new filter requires.
 * @param {Query} changes
 */
export function urlWithFilter(changes) {
  const cursors = Object.keys(parseLocation().query).filter((key) => /cursor|column/.test(key));
  return urlWith({ ...Object.fromEntries(cursors.map((key) => [key, undefined])), ...changes });
}
