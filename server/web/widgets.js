/** Small building blocks that the views share. */

import { serverNow } from "./api.js";
import { html } from "./dom.js";
import { age, number, sentence } from "./format.js";
import { urlWith } from "./url.js";

/** @import {Child} from "./types.js" */

/**
 * @param {string} href
 * @param {...Child} children
 */
export function link(href, ...children) {
  return html("a", { href }, ...children);
}

/**
 * @param {string} text
 * @param {string} [title]
 */
export function tag(text, title) {
  return html("span", { class: "tag", title }, text);
}

/** @param {...Child} children */
export function muted(...children) {
  return html("span", { class: "muted" }, ...children);
}

/** @param {number} time */
export function timeAgo(time) {
  const date = new Date(time);
  return html("time", { datetime: date.toISOString(), title: date.toLocaleString() },
    age(serverNow() - time));
}

/**
 * @param {string} title
 * @param {Child[]} [beside]
 * @param {Child[]} [actions]
 */
export function heading(title, beside = [], actions = []) {
  return html("div", { id: "heading" },
    html("h1", { tabindex: -1 }, title), ...beside, html("div", { class: "actions" }, ...actions));
}

/**
 * Returns a heading for screen readers only, on a page whose tab already shows the title.
 * @param {string} title
 */
export function hiddenHeading(title) {
  return html("h1", { class: "visually-hidden", tabindex: -1 }, title);
}

/**
 * @param {string} id
 * @param {string} title
 * @param {Child} note
 * @param {...Child} children
 */
export function section(id, title, note, ...children) {
  return html("section", { id, class: "panel", "aria-labelledby": `${id}-title` },
    html("div", { class: "title" },
      html("h2", { id: `${id}-title` }, title), html("div", { class: "note" }, note)),
    ...children);
}

/**
 * Places sections side by side if the screen is wide enough.
 * @param {string} id
 * @param {...Child} sections
 */
export function columns(id, ...sections) {
  return html("div", { id, class: "columns" }, ...sections);
}

/**
 * Returns the message that a section shows when it has nothing to list.
 * @param {string} text
 * @param {Child} [more]
 */
export function emptyState(text, more) {
  return html("div", { class: "empty-state" }, html("p", {}, text), more);
}

/**
 * @param {string} id
 * @param {string} title
 * @param {Error} error shown in place of the section's content
 */
export function failedSection(id, title, error) {
  return section(id, title, "", emptyState(sentence(error.message)));
}

/**
 * Returns a list of names and values. Entries without a value are omitted.
 * @param {string} layout "strip" for a row, "list" for a column
 * @param {[string, Child][]} entries
 */
export function definitionList(layout, entries) {
  const known = entries.filter(([, value]) => value !== undefined && value !== false);
  return html("dl", { class: layout }, ...known.map(
    ([name, value]) => html("div", {}, html("dt", {}, name), html("dd", {}, value))));
}

/**
 * @param {string} id
 * @param {{name: string, value: string, note: Child, tone?: string | false, href?: string}} parts
 */
export function tile(id, { name, value, note, tone, href }) {
  return html(href ? "a" : "div", { id, class: "tile panel", href },
    html("span", { class: "muted" }, name),
    html("strong", { class: tone }, value),
    html("span", { class: "muted" }, note));
}

/**
 * Returns links that each set one URL parameter. The first choice is the default.
 * @param {string} parameter
 * @param {string | undefined} value
 * @param {Record<string, string>} choices
 * @param {string} [cursor] the list's paging parameter, which each link resets
 */
export function switcher(parameter, value, choices, cursor = "cursor") {
  return html("span", { class: "switcher" }, ...Object.entries(choices).map(([each, name]) =>
    html("a", {
      href: urlWith({ [parameter]: each, [cursor]: undefined }),
      "aria-current": each === (value ?? "") && "true",
    }, name)));
}

/**
 * The link has an id so that it keeps the focus when a link to the previous page appears.
 * @param {string} parameter
 * @param {number | string} cursor
 * @param {string} text
 */
function nextLink(parameter, cursor, text) {
  return html("a",
    { id: `next-${parameter}`, href: urlWith({ [parameter]: cursor }), rel: "next" },
    `${text} ›`);
}

/**
 * Returns paging links for a list in which each page gives the cursor of the next.
 * @param {string} parameter
 * @param {string | undefined} cursor
 * @param {number | string | undefined} next
 * @param {[string, string]} [names]
 */
export function cursorPager(parameter, cursor, next, [first, further] = ["Newest", "Older"]) {
  return (cursor !== undefined || next !== undefined) && html("nav", { class: "pager" },
    cursor !== undefined && link(urlWith({ [parameter]: undefined }), `« ${first}`),
    next !== undefined && nextLink(parameter, next, further));
}

/** @param {string | undefined} text an offset into a list, from the URL */
export function parseOffset(text) {
  return /^\d{1,9}$/.test(text ?? "") ? Number(text) : 0;
}

/**
 * Returns paging links for a list whose length is known.
 * @param {string} parameter
 * @param {{start: number, size: number, total: number, noun: string}} page
 */
export function offsetPager(parameter, { start, size, total, noun }) {
  const end = Math.min(start + size, total);
  const before = Math.max(Math.min(start, total) - size, 0) || undefined;
  return (start > 0 || end < total) && html("nav", { class: "pager" },
    start < end && muted(`${noun} ${number(start + 1)}–${number(end)} of ${number(total)}`),
    start > 0 && link(urlWith({ [parameter]: before }), "‹ Previous"),
    end < total && nextLink(parameter, end, "Next"));
}
