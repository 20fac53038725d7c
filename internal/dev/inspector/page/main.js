// @ts-check
// Follows the server's editions, and shows the totals, the bundles and the problems.
import {address, ask, pause} from './api.js';
import {button, clock, count, duration, find, make, path, size} from './dom.js';
import * as detail from './detail.js';
import * as game from './game.js';
import * as list from './list.js';

/** @typedef {import('./api.js').Summary} Summary */

const MAX_BUNDLES = 1000;
const state = find('state', HTMLElement);
let chosenBundle = '';

/** @param {Summary} summary */
function showBundles(summary) {
  if (!summary.bundles.some((b) => b.name === chosenBundle)) chosenBundle = '';
  const largest = summary.bundles.reduce((most, b) => Math.max(most, b.bytes), 1);
  const all = {name: '', auto: false, concepts: summary.concepts, bytes: summary.bytes};
  const items = [all, ...summary.bundles.slice(0, MAX_BUNDLES)].map((bundle) => {
    const choose = () => {
      chosenBundle = bundle.name;
      for (const other of items) other.ariaPressed = String(other === item);
      list.setBundle(chosenBundle);
    };
    const item = button('bundle', choose,
      make('span', 'name', path(bundle.name || 'Everything')), make('span', 'number', size(bundle.bytes)),
      make('small', 'muted', count(bundle.concepts, 'concept') + (bundle.auto ? ', automatic' : '')));
    item.ariaPressed = String(bundle.name === chosenBundle);
    if (bundle !== all) {
      const share = make('i', '');
      share.style.width = `${100 * bundle.bytes / largest}%`;
      item.append(make('span', 'meter', share));
    }
    return item;
  });
  const more = summary.bundles.length - MAX_BUNDLES;
  find('bundles', HTMLElement).replaceChildren(...items, more > 0 ? `and ${more} more` : '');
}

/** @param {Summary} summary */
function showProblems({problems, unlisted}) {
  const element = find('problems', HTMLElement);
  element.hidden = problems.length === 0;
  element.replaceChildren(...problems.map((p) => make('li', p.warning ? 'warning' : 'error',
    make('b', '', p.warning ? 'Warning' : 'Error'),
    make('span', '', make('code', '', p.line ? `${p.file}:${p.line}` : p.file), ' ', p.message))));
  if (unlisted) element.append(make('li', 'muted', `and ${unlisted} more`));
}

/** @param {Summary} summary */
function showState(summary) {
  const {errors} = summary;
  state.className = errors ? 'state bad' : 'state good';
  state.textContent = `${errors ? count(errors, 'error') + ', built' : 'Built'} at ${clock(summary.built)} in ${duration(summary.tookMs)}`;
}

/** @param {Summary} summary */
function show(summary) {
  document.title = `${summary.title} - Satchel`;
  find('title', HTMLElement).replaceChildren(path(summary.title));
  find('totals', HTMLElement).textContent = `${count(summary.concepts, 'concept')}, ${size(summary.bytes)}`;
  showState(summary);
  showBundles(summary);
  showProblems(summary);
  list.setBundle(chosenBundle);
  detail.refresh();
  game.setChoices(summary.languages, summary.qualities);
}

async function follow() {
  for (let after = 0; ;) {
    try {
      /** @type {?Summary} */
      const summary = await ask(address('summary', {after}));
      if (summary) {
        after = summary.sequence;
        show(summary);
      }
      await pause(50);
    } catch {
      after = 0;
      state.className = 'state bad';
      state.textContent = 'satchel dev is not running';
      await pause(1000);
    }
  }
}

follow();
game.follow();
