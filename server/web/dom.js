/** Builds and updates the DOM. Strings always become text nodes, so they cannot inject markup. */

/** @import {Child} from "./types.js" */
/** @typedef {Record<string, string | number | false | undefined>} Attributes */

/**
 * @template {Element} T
 * @param {T} element
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== undefined && value !== false) {
      element.setAttribute(name, String(value));
    }
  }
  element.append(...children.filter((child) => child !== false && child !== undefined));
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} T
 * @param {T} tag
 * @param {Attributes} attributes
 * @param {...Child} children
 * @returns {HTMLElementTagNameMap[T]}
 */
export function html(tag, attributes, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

/**
 * @param {string} tag
 * @param {Attributes} attributes
 * @param {...Child} children
 */
export function svg(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/**
 * Returns an element of index.html. Throws if it is missing or has another type.
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} type
 * @returns {T}
 */
export function byId(id, type) {
  const element = document.getElementById(id);
  if (!(element instanceof type)) {
    throw new Error(`the page has no ${type.name} #${id}`);
  }
  return element;
}

/** @param {EventTarget | null} target */
export function isField(target) {
  return target instanceof HTMLInputElement || target instanceof HTMLSelectElement;
}

/**
 * Copies every attribute except "open", so that a refresh does not close a <details> that the user
 * opened.
 * @param {Element} element
 * @param {Element} model
 */
function copyAttributes(element, model) {
  for (const name of element.getAttributeNames()) {
    if (!model.hasAttribute(name) && name !== "open") {
      element.removeAttribute(name);
    }
  }
  for (const { name, value } of model.attributes) {
    if (element.getAttribute(name) !== value && name !== "open") {
      element.setAttribute(name, value);
    }
  }
}

/**
 * @param {Element} element
 * @param {Element} model
 */
function updateElement(element, model) {
  const value = model.getAttribute("value");
  const hasNewValue = element.getAttribute("value") !== value;
  copyAttributes(element, model);
  // A custom element manages its own children.
  if (!element.tagName.includes("-")) {
    update(element, ...model.childNodes);
  }
  if (hasNewValue && isField(element)) {
    element.value = value ?? "";
  }
}

/** @param {Node} node */
function idOf(node) {
  return node instanceof Element ? node.id : "";
}

/**
 * Replaces the children of parent, but changes only the nodes that differ. Focus, the text
 * selection, scroll positions and open menus therefore survive a refresh. Elements are matched by
 * id if they have one, and otherwise by position.
 * @param {Element} parent
 * @param {...Child} children
 */
export function update(parent, ...children) {
  const existing = [...parent.childNodes];
  for (const child of children.filter((each) => each !== false && each !== undefined)) {
    const model = typeof child === "string" ? new Text(child) : child;
    const index = idOf(model) ? existing.findIndex((node) => idOf(node) === idOf(model)) : 0;
    existing.splice(0, Math.max(index, 0)).forEach((node) => node.remove());
    const node = existing[0];
    if (!node || idOf(node) !== idOf(model)) {
      parent.insertBefore(model, node ?? null);
      continue;
    }
    existing.shift();
    if (node instanceof Element && model instanceof Element && node.tagName === model.tagName) {
      updateElement(node, model);
    } else if (!node.isEqualNode(model)) {
      node.replaceWith(model);
    }
  }
  existing.forEach((node) => node.remove());
}
