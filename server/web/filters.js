/** The controls that filter a view. Each control sets one parameter of the URL. */

import { html, isField } from "./dom.js";
import { period } from "./format.js";
import { urlWithFilter } from "./url.js";

/** @import {Child, Context, Names} from "./types.js" */

const PERIODS = [1, 7, 14, 30, 90];
const DEFAULT_DAYS = 14;
const MAX_DAYS = 366;

/** @type {Record<string, string>} */
export const GROUPS = {
  device: "device", model: "model", vendor: "vendor", driver: "driver", endian: "byte order",
};

/**
 * @param {string} label
 * @param {string} parameter
 * @param {string | undefined} value
 * @param {[string, string][]} choices [value, label] pairs; the current value is added if missing
 */
export function menu(label, parameter, value = "", choices) {
  const all = choices.some(([each]) => each === value) ? choices : [...choices, [value, value]];
  const options = all.map(([each, name]) => html("option",
    { value: each, selected: each === value && "" }, name));
  return html("label", {}, label, html("select", { name: parameter, value }, ...options));
}

/**
 * @param {string} label
 * @param {string} parameter
 * @param {string | undefined} value
 * @param {string} example
 */
export function searchField(label, parameter, value, example) {
  return html("label", { class: "wide" }, label, html("input",
    { type: "search", name: parameter, value, placeholder: example, spellcheck: "false" }));
}

/**
 * @param {string[]} names
 * @returns {[string, string][]}
 */
export function choicesWithAll(names) {
  return [["", "all"], ...names.map((name) => /** @type {[string, string]} */ ([name, name]))];
}

/**
 * @param {Context["query"]} query
 * @param {Names} names
 */
export function nameMenus(query, names) {
  return {
    project: menu("Project", "project", query.project, choicesWithAll(names.projects)),
    suite: menu("Suite", "suite", query.suite, choicesWithAll(names.suites)),
    branch: menu("Branch", "branch", query.branch, choicesWithAll(names.branches)),
  };
}

/** @param {Context["query"]} query */
export function readDays(query) {
  const days = Number(query.days);
  return Number.isInteger(days) && days >= 1 && days <= MAX_DAYS ? days : DEFAULT_DAYS;
}

/** @param {number} days */
export function periodMenu(days) {
  const choices = [...new Set([...PERIODS, days])];
  return menu("Period", "days", `${days}`,
    choices.map((each) => [`${each}`, period(each).replace("the ", "")]));
}

/**
 * @param {string | undefined} group
 * @param {string} fallback
 */
export function readGroup(group, fallback) {
  return group && Object.hasOwn(GROUPS, group) ? group : fallback;
}

/** @param {string | undefined} where */
export function deviceField(where) {
  return searchField("Devices", "where", where, "host, model or selector");
}

/** @param {...Child} controls */
export function filterBar(...controls) {
  return html("div", { id: "filters", role: "search" }, ...controls);
}

/** @param {HTMLElement} view */
export function watchFilters(view) {
  view.addEventListener("change", ({ target }) => {
    if (isField(target) && target.name) {
      const others = target.name === "project" ? { suite: undefined, branch: undefined } : {};
      location.hash = urlWithFilter({ ...others, [target.name]: target.value.trim() });
    }
  });
}
