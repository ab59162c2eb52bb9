/**
 * Reads one attempt's log from the server in blocks, and splits it into rows.
 *
 * A row is normally one line, but a line that covers a whole block is also split at the end of that
 * block. No row is therefore longer than two blocks, and the rows have the same boundaries whether
 * the log is read forwards or backwards.
 */

import { get, getBytes } from "./api.js";

/** @typedef {{start: number, end: number, text: string, endsLine: boolean}} Row */

/** This must equal the block size in which the server counts lines. */
const BLOCK = 64 * 1024;
const BLOCKS_KEPT = 32;
const NEWLINE = 10;

export class LogFile {
  length = 0;
  complete = false;
  /** @type {Map<number, Uint8Array>} An LRU cache, with the least recently used block first. */
  #blocks = new Map();
  /** @type {number[]} The number of lines that end before each block counted so far. */
  #linesBefore = [0];
  /** @type {Promise<void> | undefined} */
  #counting;

  /**
   * @param {string} job
   * @param {string} attempt
   */
  constructor(job, attempt) {
    this.path = `jobs/${job}/log`;
    this.query = { attempt };
  }

  async refreshLength() {
    const { length, complete } = await get(`${this.path}/lines`, this.query);
    Object.assign(this, { length, complete });
  }

  /** @param {number} index */
  async #block(index) {
    const start = index * BLOCK;
    const end = Math.min(start + BLOCK, this.length);
    let bytes = this.#blocks.get(index) ?? new Uint8Array();
    if (start + bytes.length < end) {
      const more = await getBytes(this.path, this.query, start + bytes.length, end);
      const whole = new Uint8Array(bytes.length + more.length);
      whole.set(bytes);
      whole.set(more, bytes.length);
      bytes = whole;
    }
    this.#blocks.delete(index);
    this.#blocks.set(index, bytes);
    if (this.#blocks.size > BLOCKS_KEPT) {
      this.#blocks.delete(this.#blocks.keys().next().value ?? 0);
    }
    return bytes;
  }

  /** @param {number} offset the offset of any byte in the row */
  async rowStart(offset) {
    const index = Math.floor(offset / BLOCK);
    const here = (await this.#block(index)).subarray(0, offset % BLOCK).lastIndexOf(NEWLINE);
    if (here >= 0 || index === 0) {
      return index * BLOCK + here + 1;
    }
    const before = (await this.#block(index - 1)).lastIndexOf(NEWLINE);
    return before >= 0 ? (index - 1) * BLOCK + before + 1 : index * BLOCK;
  }

  /**
   * @param {number} start
   * @returns {Promise<Row>}
   */
  async rowAt(start) {
    const index = Math.floor(start / BLOCK);
    const parts = [(await this.#block(index)).subarray(start % BLOCK)];
    if (!parts[0]?.includes(NEWLINE) && start % BLOCK) {
      parts.push(await this.#block(index + 1));
    }
    const decoder = new TextDecoder();
    const row = { start, end: start, text: "", endsLine: false };
    for (const part of parts) {
      const newline = part.indexOf(NEWLINE);
      row.endsLine = newline >= 0;
      row.end += row.endsLine ? newline + 1 : part.length;
      row.text += decoder.decode(row.endsLine ? part.subarray(0, newline) : part, { stream: true });
    }
    row.text += decoder.decode();
    return row;
  }

  /**
   * Returns the rows that start at `from`, or the rows before it if count is negative. The result
   * is in the order of the log.
   * @param {number} from
   * @param {number} count
   * @param {number} byteLimit reading stops early after this many bytes
   */
  async rows(from, count, byteLimit) {
    const rows = [];
    let offset = from;
    while (rows.length < Math.abs(count) && Math.abs(offset - from) < byteLimit
        && (count > 0 ? offset < this.length : offset > 0)) {
      const row = await this.rowAt(count > 0 ? offset : await this.rowStart(offset - 1));
      offset = count > 0 ? row.end : row.start;
      rows.push(row);
    }
    return count > 0 ? rows : rows.reverse();
  }

  async #countMore() {
    const offset = (this.#linesBefore.length - 1) * BLOCK;
    const { lines } = await get(`${this.path}/lines`, { ...this.query, offset });
    for (const count of lines) {
      this.#linesBefore.push((this.#linesBefore.at(-1) ?? 0) + count);
    }
    if (!lines.length) {
      throw new Error("the log has become shorter");
    }
  }

  /**
   * Returns the line number at an offset, counting from 1. The first call far into a large log can
   * take the server several seconds.
   * @param {number} offset
   */
  async lineNumber(offset) {
    const index = Math.floor(offset / BLOCK);
    const before = (await this.#block(index)).subarray(0, offset % BLOCK);
    while (this.#linesBefore.length <= index) {
      this.#counting ??= this.#countMore().finally(() => {
        this.#counting = undefined;
      });
      await this.#counting;
    }
    const inBlock = before.reduce((count, byte) => count + Number(byte === NEWLINE), 0);
    return (this.#linesBefore[index] ?? 0) + inBlock + 1;
  }

  /**
   * Searches a limited part of the log from offset. `next` is the offset at which to continue.
   * @param {{q?: string, for?: string, limit: number}} criteria
   * @param {number} offset
   * @returns {Promise<{matches: number[], next?: number}>}
   */
  search(criteria, offset) {
    return get(`${this.path}/search`, { ...this.query, ...criteria, offset });
  }
}
