// @ts-check
// The list of concepts. Only the rows in view exist, and they come from the server in pages.
import {address, ask} from './api.js';
import {count, find, make, path, size} from './dom.js';
import * as detail from './detail.js';

/** @typedef {import('./api.js').Concept} Concept */
/** @typedef {import('./api.js').ConceptPage} ConceptPage */

const ROW_HEIGHT = 48; // as in style.css
const PAGE_SIZE = 100;
const KEPT_PAGES = 20;
const MAX_CHIPS = 4;
const MAX_EXTENT = 15_000_000; // browsers cap an element's height, so a longer list scrolls faster

const list = find('list', HTMLElement);
const rows = find('rows', HTMLElement);
const search = find('search', HTMLInputElement);

/** @type {Map<number, ?Concept[]>} A page is null while it is on its way. */
let pages = new Map();
/** @type {WeakMap<Concept, HTMLElement>} */
const elements = new WeakMap();
let requests = new AbortController();
let bundle = '';
let total = 0;
let cursor = {row: -1, name: ''}; // the row that was last chosen, as far as it is known

/**
 * Lists a bundle's concepts afresh, or with an empty name all of them.
 * @param {string} name
 */
export function setBundle(name) {
  const other = name !== bundle;
  bundle = name;
  reload(other);
}

/** @param {boolean} fromTop */
function reload(fromTop) {
  requests.abort();
  requests = new AbortController();
  pages = new Map();
  if (fromTop) {
    list.scrollTop = 0;
    cursor = {row: -1, name: ''};
  }
  load(Math.floor(position() / PAGE_SIZE));
}

/** @param {number} page */
async function load(page) {
  const into = pages;
  into.set(page, null);
  const query = {q: search.value, bundle, offset: page * PAGE_SIZE, limit: PAGE_SIZE};
  /** @type {?ConceptPage} */
  const answer = await ask(address('concepts', query), {signal: requests.signal}).catch(() => null);
  if (!answer || into !== pages) return; // the header tells of a server that has gone, and its return reloads
  pages.set(page, answer.rows);
  const moved = answer.rows.findIndex((concept) => concept.name === cursor.name);
  if (moved >= 0) cursor.row = page * PAGE_SIZE + moved;
  for (const old of [...pages.keys()].slice(0, -KEPT_PAGES)) pages.delete(old);
  total = answer.total;
  find('found', HTMLElement).textContent = count(total, 'concept');
  find('extent', HTMLElement).style.height = `${Math.min(total * ROW_HEIGHT, MAX_EXTENT)}px`;
  draw();
}

/** Returns how many pixels of rows pass for each pixel scrolled. */
function speed() {
  return Math.max(1, (total * ROW_HEIGHT - list.clientHeight) / (MAX_EXTENT - list.clientHeight));
}

/** Returns the number of the row at the top edge, with its fraction. */
function position() {
  return Math.max(0, list.scrollTop) * speed() / ROW_HEIGHT;
}

/** @param {number} i */
function conceptAt(i) {
  return pages.get(Math.floor(i / PAGE_SIZE))?.[i % PAGE_SIZE];
}

function draw() {
  const top = position();
  const first = Math.floor(top);
  const end = Math.min(total, Math.ceil(top + list.clientHeight / ROW_HEIGHT));
  const shown = [];
  for (let i = first; i < end; i++) {
    const page = Math.floor(i / PAGE_SIZE);
    if (!pages.has(page)) load(page);
    const concept = conceptAt(i);
    const element = concept ? elements.get(concept) ?? row(concept, i) : make('div', 'row');
    element.ariaSelected = String(concept?.name === detail.chosen());
    shown.push(element);
  }
  // Rows that stay are not touched, which keeps a click or a selection on them alive.
  for (const element of [...rows.children]) {
    if (!shown.some((kept) => kept === element)) element.remove();
  }
  shown.forEach((element, i) => rows.children[i] === element || rows.insertBefore(element, rows.children[i] ?? null));
  rows.style.transform = `translateY(${list.scrollTop - (top - first) * ROW_HEIGHT}px)`;
  if (total === 0) rows.append(make('p', 'empty', whyEmpty()));
}

function whyEmpty() {
  if (bundle) return `No concept in the bundle ${bundle} matches. Choose Everything to search them all.`;
  return search.value ? 'No concept matches.' : 'There are no concepts yet.';
}

/**
 * @param {Concept} concept
 * @param {number} i
 */
function row(concept, i) {
  const values = [...new Set(concept.variants.flatMap((v) => Object.values(v.when ?? {})))];
  const chips = values.slice(0, MAX_CHIPS).map((value) => make('span', 'chip', value));
  if (values.length > MAX_CHIPS) chips.push(make('span', 'chip', `+${values.length - MAX_CHIPS}`));
  if (concept.core) chips.push(make('span', 'chip core', 'core'));
  const element = make('div', 'row', detail.thumbnail(concept, concept.variants[0]), path(concept.name),
    make('span', 'chips', ...chips), make('span', 'number', size(concept.bytes)));
  element.role = 'option';
  element.addEventListener('click', () => choose(i));
  elements.set(concept, element);
  return element;
}

/** @param {number} i */
function choose(i) {
  const concept = conceptAt(i);
  if (!concept) return;
  cursor = {row: i, name: concept.name};
  detail.show(concept);
  const lowest = i + 1 - list.clientHeight / ROW_HEIGHT;
  list.scrollTop = Math.max(lowest, Math.min(position(), i)) * ROW_HEIGHT / speed();
  draw();
}

list.addEventListener('scroll', draw);
new ResizeObserver(() => pages.size && draw()).observe(list);
search.addEventListener('input', () => reload(true));
document.addEventListener('keydown', (event) => {
  const step = {ArrowDown: 1, ArrowUp: -1}[event.key];
  if (step && (event.target === search || event.target === list)) {
    const replaced = (conceptAt(cursor.row)?.name ?? cursor.name) !== cursor.name; // it is gone, and the next has moved up
    choose(cursor.row + (replaced && step > 0 ? 0 : step));
  } else if (event.key === '/' && event.target !== search) {
    search.select();
  } else {
    return;
  }
  event.preventDefault();
});
