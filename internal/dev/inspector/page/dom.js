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

/** The blocks of the scripts that are written from right to left. */
const RIGHT_TO_LEFT = /[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc\u{10800}-\u{10fff}\u{1e800}-\u{1efff}]/u;

/**
 * Shows a name with its folder dimmed. Where room is short, it loses the start of its folder
 * first, and then the middle of its last part, since like names mostly differ at the end.
 * A last part with right-to-left letters stays in one piece: two would show in the wrong order.
 * @param {string} name
 */
export function path(name) {
  const folders = name.split('/');
  const last = folders.pop() ?? '';
  const letters = Array.from(graphemes.segment(last), (part) => part.segment);
  const cut = RIGHT_TO_LEFT.test(last) ? letters.length : -KEPT_END;
  const folder = make('span', 'folder', make('bdi', '', ...folders.flatMap((part) => [make('bdi', '', part), '/'])));
  folder.classList.toggle('long', name.length - last.length > 3);
  const element = make('span', 'path', folder, make('span', 'start', letters.slice(0, cut).join('')), make('span', 'end', letters.slice(cut).join('')));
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
