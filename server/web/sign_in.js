/** Signs in through the form or a one-time link. Only the server's session cookie is stored. */

import { ApiError, openSession, send } from "./api.js";
import { byId } from "./dom.js";
import { sentence } from "./format.js";

/** @import {Permissions} from "./types.js" */

const LINK_PREFIX = "#sign-in=";

const form = byId("sign-in", HTMLFormElement);
const tokenField = byId("token", HTMLInputElement);
const message = byId("sign-in-error", HTMLElement);
const signInLink = byId("to-sign-in", HTMLAnchorElement);
const signOutButton = byId("sign-out", HTMLButtonElement);

/** @type {string | undefined} The code from the link, kept until the server responds. */
let code;
/** @type {Promise<void> | undefined} */
let redeeming;

async function redeem() {
  try {
    await openSession(code ?? "");
  } catch (error) {
    if (!(error instanceof ApiError && error.isDenied)) {
      throw error;
    }
    message.textContent = "This link has been used or has expired. "
      + "Run 'ci-farm dashboard' for another.";
  }
  code = undefined;
}

/** If the URL is a sign-in link, removes the code from the URL and exchanges it for a session. */
export async function followSignInLink() {
  if (location.hash.startsWith(LINK_PREFIX)) {
    code = location.hash.slice(LINK_PREFIX.length);
    history.replaceState(null, "", location.pathname + location.search);
  }
  if (code !== undefined) {
    redeeming ??= redeem().finally(() => {
      redeeming = undefined;
    });
    await redeeming;
  }
}

export function showSignIn() {
  if (form.hidden) {
    form.hidden = false;
    tokenField.focus();
  }
}

export function hideSignIn() {
  form.hidden = true;
  message.textContent = "";
}

/** Returns whether a sign-in error is showing. A public farm would otherwise hide the form. */
export function hasSignInError() {
  return message.textContent !== "";
}

/** @param {Permissions} permissions */
export function showAccount(permissions) {
  signOutButton.hidden = !permissions.role;
  signOutButton.title = `Signed in as ${permissions.name}, with the role ${permissions.role}`;
  signInLink.hidden = Boolean(permissions.role) || !permissions.public;
}

/**
 * @param {() => void} onChange
 * @param {(error: unknown) => void} onFailure
 */
export function watchSignIn(onChange, onFailure) {
  signOutButton.addEventListener("click", () => {
    send("DELETE", "session").then(onChange, onFailure);
  });
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    message.textContent = "";
    try {
      await openSession(tokenField.value.trim());
    } catch (error) {
      if (!(error instanceof ApiError)) {
        throw error;
      }
      message.textContent = sentence(error.message);
      tokenField.select();
      return;
    }
    form.reset();
    onChange();
  });
}
