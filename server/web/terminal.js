/**
 * Interprets the escape codes in one line as a terminal would. The result has the line's colours,
 * and only the final state of a progress bar.
 */

/**
 * A colour is an index into the theme's 16 colours, or a CSS colour.
 * @typedef {number | string} Colour
 * @typedef {{colour?: Colour, background?: Colour, bold?: boolean, faint?: boolean,
 *   italic?: boolean, underline?: boolean, inverse?: boolean}} Style
 * @typedef {{text: string, styles: Style[], last: Style}} Line has one style per UTF-16 unit
 */

/* eslint-disable no-control-regex -- this module parses control characters */
const TOKEN = new RegExp([
  /\x1b\[([0-?]*)[ -/]*([@-~])/, // a CSI sequence, such as a colour
  /\x1b\][^\x07\x1b]*(?:\x07|\x1b\\)?/, // an OSC sequence: a window title or a link
  /\x1b[ -/]*[0-~]?/,
  /[\r\x08]/,
  /[^\x1b\r\x08]+/,
].map((part) => part.source).join("|"), "g");
/** These characters are invisible, or would reverse the direction of the text around them. */
const UNPRINTABLE = /[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]/g;
/* eslint-enable no-control-regex */

const MAX_COLUMN = 500;

/** @type {Record<number, Style>} */
const SGR_STYLES = {
  1: { bold: true },
  2: { faint: true },
  3: { italic: true },
  4: { underline: true },
  7: { inverse: true },
  22: { bold: false, faint: false },
  23: { italic: false },
  24: { underline: false },
  27: { inverse: false },
  39: { colour: undefined },
  49: { background: undefined },
};

/** @param {number} index an index into xterm's palette of 256 colours */
function indexedColour(index) {
  if (index < 16) {
    return index;
  }
  const cube = [36, 6, 1].map((step) => Math.floor((index - 16) / step) % 6);
  const levels = index < 232
    ? cube.map((level) => level && 55 + 40 * level)
    : Array(3).fill(8 + 10 * (index - 232));
  return `rgb(${levels.join(" ")})`;
}

/** @param {number[]} codes the codes after a 38 or 48; those that it uses are removed */
function takeColour(codes) {
  return codes.shift() === 5
    ? indexedColour(codes.shift() ?? 0)
    : `rgb(${codes.splice(0, 3).join(" ")})`;
}

/**
 * @param {Style} before
 * @param {string} parameters
 */
function applySgr(before, parameters) {
  const codes = parameters.replace("::", ":").split(/[;:]/).map(Number);
  let style = before;
  for (let code = codes.shift(); code !== undefined; code = codes.shift()) {
    const tens = Math.floor(code / 10);
    const key = tens === 3 || tens === 9 ? "colour" : "background";
    if (code === 38 || code === 48) {
      style = { ...style, [key]: takeColour(codes) };
    } else if ([3, 4, 9, 10].includes(tens) && code % 10 < 8) {
      style = { ...style, [key]: code % 10 + (tens > 4 ? 8 : 0) };
    } else {
      style = code === 0 ? {} : { ...style, ...SGR_STYLES[code] };
    }
  }
  return style;
}

/**
 * @param {string} printed one line, without its newline
 * @param {Style} first the style that is active at the end of the previous line
 * @returns {Line}
 */
export function interpret(printed, first) {
  /** @type {string[]} */
  const units = [];
  /** @type {Style[]} */
  const styles = [];
  let style = first;
  let column = 0;
  for (const [token, parameters = "", command] of printed.matchAll(TOKEN)) {
    if (command === "m") {
      style = applySgr(style, parameters);
    } else if (command === "K") {
      units.length = Number(parameters) ? 0 : Math.min(units.length, column);
    } else if (command === "G") {
      column = Math.min(Math.max(Number(parameters) - 1 || 0, 0), MAX_COLUMN);
    } else if (token === "\r" || token === "\b") {
      column = token === "\r" ? 0 : Math.max(column - 1, 0);
    } else if (!token.startsWith("\x1b")) {
      for (const unit of token.replace(UNPRINTABLE, "\ufffd").split("")) {
        units[column] = unit;
        styles[column++] = style;
      }
    }
  }
  return { text: Array.from(units, (unit) => unit ?? " ").join(""), styles, last: style };
}
