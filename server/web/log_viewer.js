/**
 * The <log-viewer job="13" attempt="1"> element, which shows a log with controls to search and
 * follow it. The URL parameter "at" selects a byte offset, and "q" is the search text.
 */

import { ApiError, apiUrl } from "./api.js";
import { html } from "./dom.js";
import { joinWithDots, number, sentence, size } from "./format.js";
import { LogFile } from "./log_file.js";
import { LogSearch } from "./log_search.js";
import { LogViewport } from "./log_viewport.js";
import { parseLocation, urlWith } from "./url.js";

const GONE = 410;
const POLL_MS = 400;
/** While following, the viewer jumps to the end if more than this many bytes are new. */
const MAX_CATCH_UP_BYTES = 8 * 1024;
const SLIDER_STEPS = 1000;
const TARGET_SCREEN_POSITION = 0.3;

class LogViewer extends HTMLElement {
  #file = new LogFile("", "");
  #viewport = new LogViewport(this.#file, () => "");
  /** @type {LogSearch | undefined} */
  #search;
  /** Changes to the viewport are chained on this promise, so that they never overlap. */
  #queue = Promise.resolve();
  #isFilling = false;
  #isStarted = false;
  #isSearching = false;
  #timer = 0;
  #listening = new AbortController();

  #field = html("input", {
    type: "search", placeholder: "Search the whole log", "aria-label": "Search the log",
    maxlength: 200, spellcheck: "false",
  });
  #found = html("span", { class: "log-found", role: "status" });
  #follow = html("input", { type: "checkbox" });
  #followLabel = html("label", { hidden: "" }, this.#follow, "Follow");
  #slider = html("input",
    { type: "range", max: SLIDER_STEPS, value: 0, "aria-label": "Position in the log" });
  #position = html("span", { class: "log-position" });

  connectedCallback() {
    const job = this.getAttribute("job") ?? "";
    const attempt = this.getAttribute("attempt") ?? "";
    this.#file = new LogFile(job, attempt);
    this.#viewport = new LogViewport(this.#file, (at) => urlWith({ attempt, at, q: undefined }));
    const download = html("a", {
      class: "button", href: apiUrl(this.#file.path, { attempt }),
      download: `job-${job}-attempt-${attempt}.log`,
    }, "Download");
    this.replaceChildren(
      html("div", { class: "log-tools" },
        html("div", { class: "log-search" }, this.#field,
          this.#button("↑", "Previous match", () => this.#find(-1)),
          this.#button("↓", "Next match", () => this.#find(1))),
        this.#found,
        this.#followLabel,
        this.#button("First failure", "First failure", () => this.#findFailure()),
        download),
      this.#viewport.element,
      html("div", { class: "log-tools" },
        this.#button("Top", "Top", () => this.#jump(0)), this.#slider,
        this.#button("End", "End", () => this.#jump(1)), this.#position));
    this.#listen();
    this.#poll();
  }

  disconnectedCallback() {
    this.#listening.abort();
    clearTimeout(this.#timer);
    this.#cancelSearch();
  }

  /**
   * @param {string} text
   * @param {string} label
   * @param {() => void} onClick
   */
  #button(text, label, onClick) {
    const button = html("button", { "aria-label": label, title: label }, text);
    button.addEventListener("click", onClick);
    return button;
  }

  #listen() {
    const rows = this.#viewport.element;
    addEventListener("hashchange", () => this.#enqueue(() => this.#scrollToUrl()),
      { signal: this.#listening.signal });
    rows.addEventListener("scroll", () => {
      this.#follow.checked &&= this.#viewport.pixelsBelow < 4;
      this.#fill();
    });
    // A batch of progress-bar rows may be too short to scroll, so no scroll event would fire.
    rows.addEventListener("wheel", () => this.#fill(), { passive: true });
    rows.addEventListener("keydown", (event) => {
      if (event.key === "Home" || event.key === "End") {
        event.preventDefault();
        this.#jump(Number(event.key === "End"));
      }
    });
    rows.addEventListener("click", ({ target }) => {
      const row = target instanceof HTMLButtonElement && target.closest(".log-row");
      if (row instanceof HTMLElement) {
        this.#enqueue(() => this.#viewport.expand(Number(row.dataset.at)));
      }
    });
    this.#field.addEventListener("keydown", (event) => {
      if (event.key === "Enter") {
        this.#find(event.shiftKey ? -1 : 1);
      }
    });
    this.#follow.addEventListener("change", () => this.#follow.checked && this.#jump(1));
    this.#slider.addEventListener("input", () => {
      const { value } = this.#slider;
      this.#enqueue(async () => value === this.#slider.value
        && this.#go(Number(value) / SLIDER_STEPS));
    });
  }

  /** @param {unknown} error */
  #showError(error) {
    if (!(error instanceof ApiError)) {
      console.error(error);
    }
    this.classList.toggle("gone", error instanceof ApiError && error.status === GONE);
    this.#position.textContent = sentence(error instanceof Error ? error.message : `${error}`);
  }

  /** @param {() => Promise<unknown>} change a change to the viewport */
  #enqueue(change) {
    this.#queue = this.#queue.then(async () => {
      if (this.isConnected) {
        await change();
        this.#showPosition();
        this.#viewport.numberLines()
          .then(() => this.#showPosition(), (error) => this.#showError(error));
      }
    }).catch((error) => this.#showError(error));
    return this.#queue;
  }

  #fill() {
    if (!this.#isFilling) {
      this.#isFilling = true;
      this.#enqueue(() => {
        this.#isFilling = false;
        return this.#viewport.fill();
      });
    }
  }

  #showPosition() {
    const { length, complete } = this.#file;
    const { start, end, top, pixelsBelow } = this.#viewport;
    const isAtEnd = end >= length && pixelsBelow < 4;
    this.classList.toggle("windowed", start > 0 || end < length);
    this.classList.toggle("growing", !complete);
    this.classList.toggle("blank", complete && !length);
    this.#followLabel.hidden = complete;
    if (document.activeElement !== this.#slider) {
      this.#slider.valueAsNumber = SLIDER_STEPS * (isAtEnd ? 1 : (top?.start ?? 0) / length);
    }
    const nothing = complete ? "The job printed nothing." : "The job has printed nothing yet.";
    this.#position.textContent = length
      ? joinWithDots(top?.line !== undefined && `line ${number(top.line)}`, size(length))
      : nothing;
  }

  /** @param {number} fraction the position in the log, from 0 to 1 */
  #go(fraction) {
    this.#follow.checked = fraction === 1;
    return this.#viewport.show(Math.floor(this.#file.length * fraction), Number(fraction === 1));
  }

  /** @param {number} fraction */
  #jump(fraction) {
    this.#enqueue(() => this.#go(fraction));
  }

  /** Scrolls to the offset in the URL. If the URL has none, the first call scrolls to the end. */
  async #scrollToUrl() {
    const { at = "", q = "" } = parseLocation().query;
    const offset = /^\d+$/.test(at) ? Number(at) : undefined;
    const isNew = offset !== this.#viewport.target;
    if (!this.#isStarted) {
      this.#field.value = this.#viewport.highlight = q;
    }
    const isLoaded = this.#viewport.setTarget(offset);
    if (offset !== undefined && isNew) {
      this.#follow.checked = false;
      if (isLoaded) {
        this.querySelector(".target")?.scrollIntoView({ block: "nearest" });
      } else {
        await this.#viewport.show(offset, TARGET_SCREEN_POSITION);
      }
    } else if (!this.#isStarted) {
      await this.#go(1);
    }
  }

  async #catchUp() {
    const file = this.#file;
    await file.refreshLength();
    if (!this.#isStarted) {
      this.#viewport.target = undefined;
      await this.#scrollToUrl();
      this.#isStarted = true;
    } else if (!this.#follow.checked) {
      await this.#viewport.fill();
    } else if (file.length - this.#viewport.end > MAX_CATCH_UP_BYTES) {
      await this.#go(1);
    } else {
      while (this.#viewport.end < file.length) {
        await this.#viewport.addBelow();
        this.#viewport.element.scrollTop = this.#viewport.element.scrollHeight;
      }
    }
  }

  /**
   * Polls at intervals, because long polls in several tabs would use up the browser's connections.
   */
  async #poll() {
    let isDone = false;
    if (!document.hidden || !this.#isStarted) {
      await this.#enqueue(async () => {
        await this.#catchUp();
        isDone = this.#file.complete;
      });
    }
    if (!isDone && this.isConnected && !this.classList.contains("gone")) {
      this.#timer = setTimeout(() => this.#poll(), POLL_MS);
    }
  }

  #cancelSearch() {
    if (this.#search) {
      this.#search.isCancelled = true;
    }
    this.#search = undefined;
    this.#isSearching = false;
  }

  /** @param {{q?: string, for?: string, limit?: number}} criteria */
  #startSearch(criteria) {
    this.#cancelSearch();
    this.#viewport.highlight = criteria.q ?? "";
    this.#search = new LogSearch(this.#file, criteria, (fraction) => {
      this.#found.textContent = `Searching… ${Math.floor(100 * fraction)}%`;
    });
    return this.#search;
  }

  /**
   * @param {LogSearch} search
   * @param {1 | -1} step
   * @returns {Promise<boolean>} false if the search failed or another one replaced it
   */
  async #moveTo(search, step) {
    this.#isSearching = true;
    try {
      const at = await search.move(step);
      if (search.isCancelled) {
        return false;
      }
      if (at !== undefined) {
        const attempt = this.getAttribute("attempt") ?? "";
        const q = this.#viewport.highlight;
        history.replaceState(history.state, "", urlWith({ attempt, at, q }));
        this.#follow.checked = false;
        this.#viewport.target = at;
        await this.#enqueue(() => this.#viewport.show(at, TARGET_SCREEN_POSITION));
      }
      return true;
    } catch (error) {
      this.#found.textContent = sentence(error instanceof Error ? error.message : `${error}`);
      return false;
    } finally {
      this.#isSearching &&= search.isCancelled;
    }
  }

  /** @param {1 | -1} step */
  async #find(step) {
    const q = this.#field.value;
    const current = q === this.#viewport.highlight ? this.#search : undefined;
    if (!q || (current && this.#isSearching)) {
      return;
    }
    const search = current ?? this.#startSearch({ q });
    if (await this.#moveTo(search, step)) {
      const total = `${number(search.matches.length)}${search.next === undefined ? "" : "+"}`;
      this.#found.textContent = search.index < 0
        ? "No line matches."
        : `${number(search.index + 1)} of ${total}`;
    }
  }

  /** Finds the first line in which a test runner reports a failure, or else the first error. */
  async #findFailure() {
    for (const sign of ["failure", "error"]) {
      const search = this.#startSearch({ for: sign, limit: 1 });
      if (!await this.#moveTo(search, 1)) {
        return;
      }
      if (search.matches.length) {
        this.#found.textContent = `The first ${sign}.`;
        return;
      }
    }
    this.#found.textContent = "No line looks like a failure.";
  }
}

customElements.define("log-viewer", LogViewer);

/**
 * @param {number} job
 * @param {number} attempt
 */
export function logViewer(job, attempt) {
  const viewer = new LogViewer();
  viewer.id = `log-${job}-${attempt}`;
  viewer.setAttribute("job", `${job}`);
  viewer.setAttribute("attempt", `${attempt}`);
  return viewer;
}
