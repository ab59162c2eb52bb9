/** Converts log text to elements: a <span> for each style, and a <mark> for each search match. */

import { html } from "./dom.js";
import { interpret } from "./terminal.js";

/** @import {Colour, Line, Style} from "./terminal.js" */

const FLAGS = /** @type {const} */ (["bold", "faint", "italic", "underline"]);

/** @param {Colour} colour */
function cssColour(colour) {
  return typeof colour === "number" ? `var(--ansi-${colour})` : colour;
}

/**
 * @param {string} text
 * @param {Style} style
 */
function styled(text, style) {
  if (!Object.values(style).some((value) => value !== undefined && value !== false)) {
    return text;
  }
  const span = html("span", { class: FLAGS.filter((flag) => style[flag]).join(" ") }, text);
  const [colour, background] = style.inverse
    ? [style.background ?? "var(--log)", style.colour ?? "var(--log-text)"]
    : [style.colour, style.background];
  // The content security policy forbids the style attribute, but allows setting these properties.
  span.style.color = colour === undefined ? "" : cssColour(colour);
  span.style.backgroundColor = background === undefined ? "" : cssColour(background);
  return span;
}

/**
 * Lowercases ASCII letters only, as the server's search does. This never changes the length.
 * @param {string} text
 */
function asciiLower(text) {
  return text.replace(/[A-Z]+/g, (letters) => letters.toLowerCase());
}

/**
 * @param {Line} line
 * @param {number} limit the maximum number of characters to show
 * @param {string} highlight the text to mark, or "" for none
 */
export function lineNodes({ text, styles }, limit, highlight) {
  const shown = text.slice(0, limit);
  const marked = new Uint8Array(shown.length);
  const [haystack, needle] = highlight ? [asciiLower(shown), asciiLower(highlight)] : ["", " "];
  for (let at = haystack.indexOf(needle); at >= 0; at = haystack.indexOf(needle, at + 1)) {
    marked.fill(1, at, at + needle.length);
  }
  const nodes = [];
  for (let start = 0, end = 1; start < shown.length; end++) {
    if (end === shown.length || styles[end] !== styles[start] || marked[end] !== marked[start]) {
      const piece = shown.slice(start, end);
      nodes.push(marked[start] ? html("mark", {}, piece) : styled(piece, styles[start] ?? {}));
      start = end;
    }
  }
  return nodes;
}

/**
 * Removes the terminal escape codes from a message or a stack trace.
 * @param {string} printed
 */
export function plainText(printed) {
  return printed.split("\n").map((line) => interpret(line, {}).text).join("\n");
}
