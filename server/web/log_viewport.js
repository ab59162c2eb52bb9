/**
 * Holds the few hundred rows of a log that are in the DOM. The browser scrolls them natively, while
 * rows are added at one end and removed at the other. The DOM therefore stays small for any size of
 * log, and long rows can wrap.
 *
 * Calls to the async methods must not overlap.
 */

import { html } from "./dom.js";
import { number } from "./format.js";
import { lineNodes } from "./log_text.js";
import { interpret } from "./terminal.js";

/** @import {LogFile, Row} from "./log_file.js" */
/** @import {Style} from "./terminal.js" */
/**
 * @typedef {{start: number, end: number, endsLine: boolean, first: Style, last: Style,
 *   element: HTMLElement, line?: number}} RenderedRow
 */

const BATCH_ROWS = 150;
const BATCH_BYTES = 192 * 1024;
/** Above this number of rows, those far from the visible area are removed. */
const MAX_ROWS = 600;
/** The rest of a longer row is hidden behind a button. */
const MAX_CHARACTERS = 2000;
/** More rows are loaded when fewer than this many screens remain. */
const SCREENS_AHEAD = 2.5;

export class LogViewport {
  element = html("div", { class: "log-rows", tabindex: 0, role: "region", "aria-label": "Log" });
  /** The search text to highlight. */
  highlight = "";
  /** @type {number | undefined} An offset in the row that is marked as the target. */
  target;
  /** @type {RenderedRow[]} */
  #rows = [];
  #file;
  #linkTo;

  /**
   * @param {LogFile} file
   * @param {(offset: number) => string} linkTo
   */
  constructor(file, linkTo) {
    this.#file = file;
    this.#linkTo = linkTo;
  }

  get start() {
    return this.#rows[0]?.start ?? 0;
  }

  get end() {
    return this.#rows.at(-1)?.end ?? 0;
  }

  /** The height of the loaded rows below the visible area. */
  get pixelsBelow() {
    return this.element.scrollHeight - this.element.scrollTop - this.element.clientHeight;
  }

  /** The first visible row. */
  get top() {
    const { scrollTop } = this.element;
    return this.#rows.find(({ element }) => element.offsetTop + element.offsetHeight > scrollTop);
  }

  /**
   * @param {Row} row
   * @param {Style} first
   * @param {boolean} [isWhole]
   * @returns {RenderedRow}
   */
  #build({ start, end, text, endsLine }, first, isWhole = false) {
    const line = interpret(text, first);
    const isTarget = this.target !== undefined && this.target >= start && this.target < end;
    const limit = isWhole || (isTarget && this.highlight) ? Infinity : MAX_CHARACTERS;
    const rest = line.text.length - limit;
    const element = html("div", { class: `log-row${isTarget ? " target" : ""}`, "data-at": start },
      html("a", { href: this.#linkTo(start), tabindex: -1, "aria-label": "Link to this line" }),
      html("span", { class: "text" }, ...lineNodes(line, limit, this.highlight),
        rest > 0 && html("button", { class: "more" }, `${number(rest)} more characters`)));
    return { start, end, endsLine, first, last: line.last, element };
  }

  /**
   * Builds consecutive rows. A style that one row leaves active carries over to the next.
   * @param {Row[]} rows
   * @param {Style} first
   */
  #buildAll(rows, first) {
    let style = first;
    return rows.map((row) => {
      const rendered = this.#build(row, style);
      style = rendered.last;
      return rendered;
    });
  }

  /** @param {number} offset the start of the row to show in full */
  async expand(offset) {
    const row = await this.#file.rowAt(offset);
    const old = this.#rows.find(({ start }) => start === offset);
    if (old) {
      const rendered = this.#build(row, old.first, true);
      old.element.replaceWith(rendered.element);
      Object.assign(old, rendered);
    }
  }

  /**
   * Marks the row at an offset as the target. Returns whether that row is loaded.
   * @param {number | undefined} offset
   */
  setTarget(offset) {
    this.target = offset;
    const targetRow = this.#rows.find(({ start, end }) => offset !== undefined
      && offset >= start && offset < end);
    for (const row of this.#rows) {
      row.element.classList.toggle("target", row === targetRow);
    }
    return targetRow !== undefined;
  }

  /**
   * @param {number} offset
   * @param {number} position where the row appears on the screen: 0 at the top, 1 at the bottom
   */
  async show(offset, position) {
    const file = this.#file;
    const start = await file.rowStart(Math.max(Math.min(offset, file.length - 1), 0));
    const before = await file.rows(start, -BATCH_ROWS, BATCH_BYTES);
    const after = await file.rows(start, BATCH_ROWS, BATCH_BYTES);
    this.#rows = this.#buildAll([...before, ...after], {});
    this.element.replaceChildren(...this.#rows.map((row) => row.element));
    const row = this.#rows[before.length]?.element;
    const spot = row?.querySelector("mark") ?? row;
    this.element.scrollTop = position === 1
      ? this.element.scrollHeight
      : (spot?.offsetTop ?? 0) - this.element.clientHeight * position;
  }

  /**
   * Runs a change to the rows without moving the visible text.
   * @param {() => void} change
   */
  #keepScrollPosition(change) {
    const anchor = this.top?.element;
    const before = (anchor?.offsetTop ?? 0) - this.element.scrollTop;
    change();
    if (anchor?.isConnected && Math.abs(anchor.offsetTop - this.element.scrollTop - before) >= 1) {
      this.element.scrollTop = anchor.offsetTop - before;
    }
  }

  /**
   * Removes the candidates that are far from the visible area. A nearer row would only be loaded
   * again.
   * @param {RenderedRow[]} candidates
   */
  #removeDistant(candidates) {
    const { scrollTop, clientHeight } = this.element;
    const far = new Set(candidates.filter(({ element }) =>
      Math.abs(element.offsetTop - scrollTop) > clientHeight * (SCREENS_AHEAD + 2)));
    this.#keepScrollPosition(() => {
      this.#rows = this.#rows.filter((row) => !far.has(row));
      far.forEach((row) => row.element.remove());
    });
  }

  async addBelow() {
    // The last row may have grown if it had no newline yet.
    const unfinished = this.#rows.at(-1)?.endsLine === false ? this.#rows.at(-1) : undefined;
    const rows = await this.#file.rows(unfinished?.start ?? this.end, BATCH_ROWS, BATCH_BYTES);
    const added = this.#buildAll(rows, unfinished?.first ?? this.#rows.at(-1)?.last ?? {});
    this.#rows = [...this.#rows.filter((row) => row !== unfinished), ...added];
    this.element.append(...added.map((row) => row.element));
    unfinished?.element.remove();
    const { scrollTop } = this.element;
    const surplus = this.#rows.slice(0, -MAX_ROWS);
    this.#removeDistant(surplus.filter((row) => row.element.offsetTop < scrollTop));
  }

  async #addAbove() {
    const added = this.#buildAll(await this.#file.rows(this.start, -BATCH_ROWS, BATCH_BYTES), {});
    this.#keepScrollPosition(() => {
      this.#rows.unshift(...added);
      this.element.prepend(...added.map((row) => row.element));
    });
    const { scrollTop } = this.element;
    const surplus = this.#rows.slice(MAX_ROWS);
    this.#removeDistant(surplus.filter((row) => row.element.offsetTop > scrollTop));
  }

  /** Loads a batch of rows at each end that is close to the visible area. */
  async fill() {
    const margin = this.element.clientHeight * SCREENS_AHEAD;
    if (this.pixelsBelow < margin && this.end < this.#file.length) {
      await this.addBelow();
    }
    if (this.element.scrollTop < margin && this.start > 0) {
      await this.#addAbove();
    }
  }

  /**
   * Numbers the rows, starting from any row whose line number is known. Unlike the other async
   * methods, this one may overlap with them.
   */
  async numberLines() {
    const [first] = this.#rows;
    if (first && !this.#rows.some((row) => row.line)) {
      first.line = await this.#file.lineNumber(first.start);
    }
    const known = this.#rows.findIndex((row) => row.line);
    if (known < 0) {
      return;
    }
    const ended = this.#rows.slice(0, known).filter((row) => row.endsLine).length;
    let line = (this.#rows[known]?.line ?? 0) - ended;
    for (const row of this.#rows) {
      if (row.element.firstElementChild?.getAttribute("data-line") !== `${line}`) {
        row.element.firstElementChild?.setAttribute("data-line", `${line}`);
      }
      row.line = line;
      line += Number(row.endsLine);
    }
    this.element.style.setProperty("--digits", `${line}`.length.toString());
  }
}
