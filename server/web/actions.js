/** Buttons that send a change to the server. Each is shown only to users who may use it. */

import { ApiError, send } from "./api.js";
import { byId, html } from "./dom.js";
import { sentence } from "./format.js";
import { pageUrl } from "./url.js";

/** @import {Permissions} from "./types.js" */

/** The keys are the last segment of each action's API route. */
const ACTIONS = {
  cancel: { right: "cancel", effect: "Running jobs are stopped, and queued jobs do not start." },
  retry: {
    right: "retry",
    effect: "A new run repeats the jobs that did not pass.",
    jobEffect: "A new run repeats this job with the same inputs, on the same kind of device.",
  },
  drain: { right: "order", effect: "Running jobs finish. No new job starts until you resume it." },
  resume: { right: "order", effect: "It takes jobs again once its health check passes." },
};

const dialog = byId("confirm", HTMLDialogElement);
const note = byId("confirm-note", HTMLInputElement);
const message = byId("confirm-error", HTMLElement);
const confirmButton = byId("confirm-yes", HTMLButtonElement);

/**
 * The action that the open dialog confirms. It is copied from the button because a refresh may
 * reuse that button for another row.
 */
let pending = { action: "", path: "" };

/**
 * @param {Permissions} permissions
 * @param {keyof ACTIONS} action
 * @param {string} path the API path of the target, such as "runs/12"
 * @param {string} target the target's name, such as "run 12"
 */
export function actionButton(permissions, action, path, target) {
  const label = action.charAt(0).toUpperCase() + action.slice(1);
  return permissions.may.includes(ACTIONS[action].right) && html("button",
    { "data-action": action, "data-path": path, "aria-label": `${label} ${target}` }, label);
}

/** @param {string} text */
export function copyable(text) {
  return html("div", { class: "copyable" },
    html("pre", {}, text), html("button", { "data-copy": "" }, "Copy"));
}

/** @param {HTMLElement} button */
async function copy(button) {
  const text = button.previousElementSibling ?? button;
  getSelection()?.selectAllChildren(text);
  // navigator.clipboard is undefined on a page that is served over plain HTTP.
  const done = await navigator.clipboard?.writeText(text.textContent).then(() => true, () => false);
  button.textContent = done || document.execCommand("copy") ? "Copied" : "Selected";
}

/** @param {HTMLElement} button */
function openDialog(button) {
  const action = /** @type {keyof ACTIONS} */ (button.dataset.action);
  pending = { action, path: button.dataset.path ?? "" };
  byId("confirm-question", HTMLElement).textContent = `${button.getAttribute("aria-label")}?`;
  byId("confirm-effect", HTMLElement).textContent = pending.path.startsWith("jobs/")
    ? ACTIONS.retry.jobEffect
    : ACTIONS[action].effect;
  byId("confirm-note-label", HTMLElement).hidden = action !== "drain";
  confirmButton.textContent = action === "cancel" ? "Cancel the run" : button.textContent;
  note.value = message.textContent = "";
  dialog.showModal();
}

/** @param {() => void} onDone */
async function performAction(onDone) {
  const { action, path } = pending;
  confirmButton.disabled = true;
  try {
    const body = note.value ? { note: note.value } : undefined;
    const answer = await send("POST", `${path}/${action}`, body);
    dialog.close();
    if (action === "retry") {
      location.hash = pageUrl(`runs/${answer.id}`);
    } else {
      onDone();
    }
  } catch (error) {
    if (!(error instanceof ApiError)) {
      throw error;
    }
    message.textContent = sentence(error.message);
  } finally {
    confirmButton.disabled = false;
  }
}

/**
 * @param {HTMLElement} view
 * @param {() => void} onDone
 */
export function watchActions(view, onDone) {
  view.addEventListener("click", ({ target }) => {
    if (target instanceof HTMLButtonElement && "action" in target.dataset) {
      openDialog(target);
    } else if (target instanceof HTMLButtonElement && "copy" in target.dataset) {
      copy(target);
    }
  });
  byId("confirm-no", HTMLElement).addEventListener("click", () => dialog.close());
  byId("confirm-form", HTMLElement).addEventListener("submit", (event) => {
    event.preventDefault();
    performAction(onDone);
  });
}
