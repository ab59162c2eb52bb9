/** Buttons that change something. Each is made only for a reader who has the right. */

import { address } from "./address.js";
import { ApiError, change } from "./api.js";
import { byId, html } from "./dom.js";
import { sentence } from "./format.js";

/** @import {Rights} from "./types.js" */

/** By the last word of the route. */
const ACTIONS = {
  cancel: { right: "cancel", effect: "Its running jobs are ended, and the rest never start." },
  retry: {
    right: "retry",
    effect: "A new run takes the jobs that did not pass.",
    jobEffect: "A new run repeats this job with the same inputs, on the same kind of device.",
  },
  drain: { right: "order", effect: "Running jobs finish, and none starts until it is resumed." },
  resume: { right: "order", effect: "It takes jobs again once its canary passes." },
};

const dialog = byId("confirm", HTMLDialogElement);
const note = byId("confirm-note", HTMLInputElement);
const message = byId("confirm-error", HTMLElement);
const yes = byId("confirm-yes", HTMLButtonElement);

/** What the open dialog asks about. A refresh may give the button itself to another row. */
let asked = { action: "", path: "" };

/**
 * @param {Rights} rights
 * @param {keyof ACTIONS} action
 * @param {string} path of what it is done to, such as "runs/12"
 * @param {string} subject the same in words
 */
export function actionButton(rights, action, path, subject) {
  const verb = action.charAt(0).toUpperCase() + action.slice(1);
  return rights.may.includes(ACTIONS[action].right) && html("button",
    { "data-action": action, "data-path": path, "aria-label": `${verb} ${subject}` }, verb);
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
  // A page on plain HTTP has no clipboard object.
  const done = await navigator.clipboard?.writeText(text.textContent).then(() => true, () => false);
  button.textContent = done || document.execCommand("copy") ? "Copied" : "Selected";
}

/** @param {HTMLElement} button */
function ask(button) {
  const action = /** @type {keyof ACTIONS} */ (button.dataset.action);
  asked = { action, path: button.dataset.path ?? "" };
  byId("confirm-question", HTMLElement).textContent = `${button.getAttribute("aria-label")}?`;
  byId("confirm-effect", HTMLElement).textContent = asked.path.startsWith("jobs/")
    ? ACTIONS.retry.jobEffect
    : ACTIONS[action].effect;
  byId("confirm-note-label", HTMLElement).hidden = action !== "drain";
  yes.textContent = action === "cancel" ? "Cancel the run" : button.textContent;
  note.value = message.textContent = "";
  dialog.showModal();
}

/** @param {() => void} onDone */
async function carryOut(onDone) {
  const { action, path } = asked;
  yes.disabled = true;
  try {
    const body = note.value ? { note: note.value } : undefined;
    const answer = await change("POST", `${path}/${action}`, body);
    dialog.close();
    if (action === "retry") {
      location.hash = address(`runs/${answer.id}`);
    } else {
      onDone();
    }
  } catch (error) {
    if (!(error instanceof ApiError)) {
      throw error;
    }
    message.textContent = sentence(error.message);
  } finally {
    yes.disabled = false;
  }
}

/**
 * @param {HTMLElement} view
 * @param {() => void} onDone
 */
export function watchActions(view, onDone) {
  view.addEventListener("click", ({ target }) => {
    if (target instanceof HTMLButtonElement && "action" in target.dataset) {
      ask(target);
    } else if (target instanceof HTMLButtonElement && "copy" in target.dataset) {
      copy(target);
    }
  });
  byId("confirm-no", HTMLElement).addEventListener("click", () => dialog.close());
  byId("confirm-form", HTMLElement).addEventListener("submit", (event) => {
    event.preventDefault();
    carryOut(onDone);
  });
}
