// @ts-check
// What the game's run so far says about its content: what should be core, and what is never used.
import {address, ask} from './api.js';
import {button, count, duration, find, make, path, size} from './dom.js';
import * as detail from './detail.js';

/** @typedef {{concept: string, size: number, waitMs?: number}} Row */
/** @typedef {{rows: Row[], more?: boolean}} List */

const element = find('play-through', HTMLElement);
let shown = '';

/**
 * Asks a game for its report, if that is in view.
 * @param {string} game its address
 */
export async function refresh(game) {
  if (element.hidden) return;
  /** @type {?{firstScreen: List, unused: List}|string} */
  const report = await ask(address('play-through', {address: game})).catch((/** @type {Error} */ error) => error.message);
  const text = JSON.stringify(report);
  if (!report || text === shown) return; // drawing again would undo a selection
  shown = text;
  if (typeof report === 'string') {
    element.replaceChildren(make('p', 'error', report));
    return;
  }
  element.replaceChildren(
    section('first-screen', 'Needed by the first screen, but not core', report.firstScreen,
      'A new player downloads these before seeing anything. To bake them, list them under core in satchel.toml.',
      'Nothing: all that the first screen has used is core.'),
    section('unused', 'Never used', report.unused,
      'The game has not loaded these in this run. A prefetch does not count.', 'Nothing: the game has used every concept.'));
}

/**
 * @param {string} className
 * @param {string} title
 * @param {List} list
 * @param {string} note
 * @param {string} ifEmpty
 */
function section(className, title, {rows, more}, note, ifEmpty) {
  const bytes = rows.reduce((sum, row) => sum + Math.max(row.size, 0), 0);
  const total = `${more ? 'the first ' : ''}${count(rows.length, 'concept')}, ${size(bytes)}`;
  return make('section', `report ${className}`,
    make('h3', '', make('span', '', title), make('span', 'number', rows.length ? total : '')),
    make('p', 'muted', rows.length ? note : ifEmpty),
    ...rows.map((row) => button('use', () => detail.open(row.concept), path(row.concept),
      make('span', 'number', row.waitMs === undefined ? '' : duration(row.waitMs)), make('span', 'number', row.size < 0 ? '' : size(row.size)))));
}
