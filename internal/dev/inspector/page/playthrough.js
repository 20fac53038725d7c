// @ts-check
// What the game's run so far says about its content: what it has used, and what not.
import {address, ask} from './api.js';
import {button, count, find, make, path, size} from './dom.js';
import * as detail from './detail.js';

/** @typedef {{concept: string, size: number}} Row */
/** @typedef {{rows: Row[], more?: boolean}} List */

const element = find('play-through', HTMLElement);
let shown = '';

/**
 * Asks a game for its report, if that is in view.
 * @param {string} game its address
 */
export async function refresh(game) {
  if (element.hidden) return;
  /** @type {?{used: List, unused: List}|string} */
  const report = await ask(address('play-through', {address: game})).catch((/** @type {Error} */ error) => error.message);
  const text = JSON.stringify(report);
  if (!report || text === shown) return; // drawing again would undo a selection
  shown = text;
  if (typeof report === 'string') {
    element.replaceChildren(make('p', 'error', report));
    return;
  }
  element.replaceChildren(
    section('used', 'Used, but not core', report.used,
      'If the game\'s first screen cannot show without one, list that under core in satchel.toml.',
      'Nothing: all that the game has used is core.'),
    section('unused', 'Not used in this run', report.unused,
      'Nothing that the game has loaded needs these. Another level, language, platform or date may.',
      'Nothing: the game has used every concept.'));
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
      make('span', 'number', row.size < 0 ? '' : size(row.size)))));
}
