/** Builds a table with one column for each device or group of devices. */

import { html } from "./dom.js";
import { groupName, hostAndId, modelOf } from "./labels.js";
import { scroller } from "./tables.js";
import { pageUrl } from "./url.js";

/** @import {DeviceGroup} from "./types.js" */
/** @typedef {DeviceGroup & {note?: string}} Column */

/** With more columns than this, the headings are rotated. */
const MAX_WIDE_COLUMNS = 8;
/** This many adjacent columns of one model are wide enough to share a heading with its name. */
const MIN_COLUMNS_PER_MODEL = 4;

/**
 * @param {Column} column
 * @param {boolean} [isUnderModel]
 */
function columnHeading(column, isUnderModel) {
  const { device, note } = column;
  const title = [groupName(column), note].filter(Boolean).join("\n");
  return html("th", { scope: "col", title }, html(device ? "a" : "div",
    { class: "column-name", href: device && pageUrl(`devices/${device.id}`) },
    !isUnderModel && html("span", {}, device ? modelOf(device.attrs) : groupName(column)),
    html("span", { class: "detail" }, device ? hostAndId(device) : note)));
}

/** @param {Column[]} columns */
function narrowHeadings(columns) {
  /** @type {{model?: string, members: Column[]}[]} */
  const groups = [];
  for (const column of columns) {
    const model = column.device && modelOf(column.device.attrs);
    if (model === undefined || groups.at(-1)?.model !== model) {
      groups.push({ model, members: [] });
    }
    groups.at(-1)?.members.push(column);
  }
  return [
    groups.map(({ model, members: { length } }) => html("th", { colspan: length, title: model },
      length >= MIN_COLUMNS_PER_MODEL && html("div", { class: "model-name" }, model))),
    groups.flatMap(({ members }) => members.map(
      (column) => columnHeading(column, members.length >= MIN_COLUMNS_PER_MODEL))),
  ];
}

/**
 * @param {Column[]} columns
 * @param {Element[]} rows
 */
export function matrix(columns, rows) {
  const isNarrow = columns.length > MAX_WIDE_COLUMNS;
  const lines = isNarrow ? narrowHeadings(columns) : [columns.map((each) => columnHeading(each))];
  return scroller(html("table", { class: `matrix ${isNarrow ? "narrow" : "wide"}` },
    html("thead", {}, ...lines.map((line) => html("tr", {}, html("td", {}), ...line))),
    html("tbody", {}, ...rows)));
}
