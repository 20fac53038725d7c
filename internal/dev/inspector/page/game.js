// @ts-check
// Finds running games, and shows one's counters and switches.
import {address, ask, pause} from './api.js';
import {count, find, make, size} from './dom.js';
import * as waterfall from './waterfall.js';

/** @typedef {import('./api.js').Game} Game */
/** @typedef {import('./api.js').Status} Status */
/** @typedef {{status?: Status, requests?: {lost?: number, events: ?import('./api.js').RequestEvent[]}}} Update */

const games = find('games', HTMLSelectElement);
const language = find('language', HTMLSelectElement);
const quality = find('quality', HTMLSelectElement);
const offline = find('offline', HTMLInputElement);

/** @type {?EventSource} */
let stream = null;
let choices = {languages: ['en'], qualities: ['high']};
let switching = 0;
let switchError = '';

/**
 * @param {string[]} languages
 * @param {string[]} qualities
 */
export function setChoices(languages, qualities) {
  choices = {languages, qualities};
}

/**
 * Changes no more than it must, so that an open menu stays as it is.
 * @param {HTMLSelectElement} select
 * @param {string[]} values
 * @param {string} chosen
 * @param {string[]} [labels]
 */
function fill(select, values, chosen, labels = values) {
  if (values.length !== select.length || values.some((value, i) => select.options[i].value !== value)) {
    select.replaceChildren(...values.map((value, i) => new Option(labels[i], value)));
  }
  if (select.value !== chosen) select.value = chosen;
}

/** @param {string} message */
function showError(message) {
  const element = find('game-error', HTMLElement);
  element.textContent = message;
  element.hidden = !message;
}

/** @param {boolean} connected */
function showConnected(connected) {
  find('game', HTMLElement).hidden = !connected;
  find('no-game', HTMLElement).hidden = connected;
}

/** @param {Status} status */
function showStatus({profile, stats, cache}) {
  showConnected(true);
  if (switching === 0) {
    fill(language, [...new Set([...choices.languages, profile.language])], profile.language);
    fill(quality, [...new Set([...profile.qualities ?? choices.qualities, profile.quality])], profile.quality);
    offline.checked = stats.offline;
  }
  const loads = stats.hits + stats.misses;
  const counters = [
    [stats.volatile ? 'Cache (RAM)' : 'Cache', size(cache.bytes), `${count(cache.objects, 'object')}, ${size(cache.keptBytes)} kept`],
    ['Hits', loads ? `${Math.round(100 * stats.hits / loads)}%` : '-', `${stats.hits} of ${count(loads, 'load')}`],
    ['Received', size(stats.bytes), 'from the network'],
    ['Decoded', size(stats.decodedBytes), 'in memory'],
  ];
  find('counters', HTMLElement).replaceChildren(...counters.map(([title, value, note]) =>
    make('div', '', make('dt', '', title), make('dd', '', value), make('small', 'muted', note))));
}

function disconnect() {
  stream?.close();
  stream = null;
}

function connect() {
  disconnect();
  waterfall.clear();
  switchError = '';
  stream = new EventSource(address('game', {address: games.value}));
  stream.addEventListener('message', (message) => {
    /** @type {Update} */
    const {status, requests} = JSON.parse(message.data);
    if (status) showStatus(status);
    if (requests) waterfall.add(requests.events ?? [], requests.lost ?? 0);
  });
  stream.addEventListener('error', () => {
    disconnect();
    showConnected(false);
  });
}

/**
 * @param {'language'|'quality'|'offline'} name
 * @param {string} value
 */
async function set(name, value) {
  switching++;
  const body = JSON.stringify({address: games.value, switch: name, value});
  switchError = await ask(address('game'), {method: 'POST', headers: {'Content-Type': 'application/json'}, body})
    .then(() => '', (/** @type {Error} */ error) => error.message);
  switching--;
  showError(switchError);
}

export async function follow() {
  for (; ; await pause(1000)) {
    /** @type {?{games: Game[], problem?: string}} */
    const answer = await ask(address('games')).catch(() => null);
    const found = answer?.games ?? [];
    const was = games.value;
    const game = found.find((g) => g.address === was) ?? found.findLast((g) => !g.problem) ?? found[0];
    games.hidden = !game;
    fill(games, found.map((g) => g.address), game?.address ?? '', found.map((g) => `${g.name || 'process'} (${g.pid})`));
    showError(answer?.problem || game?.problem || switchError);
    if (game && (!stream || game.address !== was)) connect();
  }
}

games.addEventListener('change', connect);
language.addEventListener('change', () => set('language', language.value));
quality.addEventListener('change', () => set('quality', quality.value));
offline.addEventListener('change', () => set('offline', offline.checked ? 'on' : 'off'));
document.addEventListener('visibilitychange', () => document.hidden && disconnect()); // the game replays recent requests
