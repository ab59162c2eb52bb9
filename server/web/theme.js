/** The light or dark theme. It follows the system's setting unless the user has chosen one. */

import { byId } from "./dom.js";

const KEY = "ci-farm-theme";

/** @param {(storage: Storage) => void} use */
function withStorage(use) {
  try {
    use(localStorage);
  } catch {
    // If the browser blocks storage, the choice lasts until the page is closed.
  }
}

export function watchTheme() {
  const menu = byId("theme", HTMLSelectElement);
  withStorage((storage) => {
    menu.value = storage.getItem(KEY) ?? "";
  });
  document.documentElement.dataset.theme = menu.value;
  menu.addEventListener("change", () => {
    document.documentElement.dataset.theme = menu.value;
    withStorage((storage) => storage.setItem(KEY, menu.value));
  });
}
