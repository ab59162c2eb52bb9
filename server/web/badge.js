/** Shows a status badge, and the Markdown that embeds it in another page. */

import { copyable } from "./actions.js";
import { apiUrl } from "./api.js";
import { html } from "./dom.js";
import { section } from "./widgets.js";

/** @import {Permissions, Query} from "./types.js" */

/**
 * @param {Query} query
 * @param {Permissions} permissions
 */
export function badgeSection(query, permissions) {
  const url = new URL(apiUrl("badge.svg", query), location.href).href;
  return section("badge", "Badge",
    !permissions.public && "others can see it only if ci-server runs with --public",
    html("div", { class: "padded" },
      html("img", { src: url, alt: "The badge", height: 20 }), copyable(`![ci-farm](${url})`)));
}
