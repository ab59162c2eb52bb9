/** Searches a whole log. The server scans a limited part of it in each request. */

/** @import {LogFile} from "./log_file.js" */

const MATCHES_PER_REQUEST = 1000;

export class LogSearch {
  /** @type {number[]} The offsets found so far. */
  matches = [];
  /** @type {number | undefined} The offset to continue from; undefined at the end of the log. */
  next = 0;
  index = -1;
  isCancelled = false;
  #file;
  #criteria;
  #onProgress;

  /**
   * @param {LogFile} file
   * @param {{q?: string, for?: string, limit?: number}} criteria
   * @param {(fraction: number) => void} onProgress
   */
  constructor(file, criteria, onProgress) {
    this.#file = file;
    this.#criteria = { limit: MATCHES_PER_REQUEST, ...criteria };
    this.#onProgress = onProgress;
    this.searchedLength = file.length;
  }

  /**
   * Moves to the next or the previous match, and wraps around at either end.
   * @param {1 | -1} step
   * @returns {Promise<number | undefined>} the offset of the match
   */
  async move(step) {
    // If the log has grown, search it again before wrapping around.
    if (this.next === undefined && this.index + step >= this.matches.length
        && this.searchedLength < this.#file.length) {
      [this.matches, this.next, this.searchedLength] = [[], 0, this.#file.length];
    }
    const needed = Math.max(this.index + step, 0);
    while (this.matches.length <= needed && this.next !== undefined && !this.isCancelled) {
      this.#onProgress(this.next / Math.max(this.#file.length, 1));
      /** @type {{matches: number[], next?: number}} */
      const { matches, next } = await this.#file.search(this.#criteria, this.next);
      this.matches.push(...matches);
      this.next = next;
    }
    const count = this.matches.length;
    this.index = count ? (Math.max(this.index + step, -1) + count) % count : -1;
    return this.matches[this.index];
  }
}
