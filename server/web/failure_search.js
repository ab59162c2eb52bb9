/** Lists the jobs whose failures contain some text or have a finding's signature. */

import { get } from "./api.js";
import { html } from "./dom.js";
import { termsText } from "./findings.js";
import { commitLabel, deviceLabel } from "./labels.js";
import { plainText } from "./log_text.js";
import { cell, row, table } from "./tables.js";
import { pageUrl } from "./url.js";
import { cursorPager, emptyState, section, timeAgo } from "./widgets.js";

/** @import {Context, Search} from "./types.js" */

const COLUMNS = { job: "job", test: "failure", identity: "device", commit: "commit", when: "when" };

/** @param {Context["query"]} query */
export async function searchSection(query) {
  const { project, suite, text, signature, "search-cursor": cursor } = query;
  /** @type {Search} */
  const { matches, only_on: terms, next } = await get("search",
    { project, suite, ...text ? { text } : { signature }, cursor, limit: 30 });
  const rows = matches.map((match) => row(match.job,
    cell("job", html("a", { class: "name", href: pageUrl(`jobs/${match.job}`) }, match.suite)),
    cell("test", match.test, html("span", { class: "detail" }, plainText(match.message ?? ""))),
    cell("identity", deviceLabel(match.device)),
    cell("commit", commitLabel(match)),
    cell("when", timeAgo(match.started_at))));
  return section("matches", "Jobs with this failure",
    terms && html("span", {}, "on this page, only on ", html("code", {}, termsText(terms))),
    rows.length
      ? table(COLUMNS, rows)
      : emptyState(next === undefined ? "No failure matches." : "None on this page."),
    cursorPager("search-cursor", cursor, next));
}
