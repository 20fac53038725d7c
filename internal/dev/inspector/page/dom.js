// @ts-check
// Builds elements. A string only ever becomes a text node.

const graphemes = new Intl.Segmenter();

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {...(Node|string)} children
 */
export function make(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children);
  return element;
}

/**
 * @param {string} className
 * @param {() => void} action
 * @param {...(Node|string)} children
 */
export function button(className, action, ...children) {
  const element = make('button', className, ...children);
  element.addEventListener('click', action);
  return element;
}

/**
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} type
 * @returns {T}
 */
export function find(id, type) {
  const element = document.getElementById(id);
  if (!(element instanceof type)) throw new Error(`the page has no ${id}`);
  return element;
}

/** How many characters at the end of a name always show: enough for a number and an extension. */
const KEPT_END = 9;

/**
 * Shows a name with its folder dimmed. Where room is short, it loses the start of its folder
 * first, and then the middle of its last part, since like names mostly differ at the end.
 * @param {string} name
 */
export function path(name) {
  const cut = name.lastIndexOf('/') + 1;
  const letters = Array.from(graphemes.segment(name.slice(cut)), (part) => part.segment);
  const element = make('span', 'path', make('span', 'folder', make('bdi', '', name.slice(0, cut))),
    make('span', 'start', letters.slice(0, -KEPT_END).join('')), make('span', 'end', letters.slice(-KEPT_END).join('')));
  element.title = name;
  return element;
}

/** @param {number} bytes */
export function size(bytes) {
  const units = ['B', 'kB', 'MB', 'GB', 'TB'];
  let unit = 0;
  for (; bytes >= 999.95 && unit < units.length - 1; unit++) bytes /= 1000;
  return `${bytes.toFixed(unit === 0 ? 0 : 1)} ${units[unit]}`;
}

/**
 * @param {number} n
 * @param {string} noun
 */
export function count(n, noun) {
  return `${n.toLocaleString('en')} ${noun}${n === 1 ? '' : 's'}`;
}

/** @param {number} milliseconds */
export function duration(milliseconds) {
  if (milliseconds < 1) return '<1 ms';
  return milliseconds < 1000 ? `${Math.round(milliseconds)} ms` : `${(milliseconds / 1000).toFixed(1)} s`;
}

/** @param {string|number} time */
export function clock(time) {
  return new Date(time).toLocaleTimeString('en-GB');
}
