// @ts-check
// Finds running games, and shows one's counters and switches.
import {address, ask, pause} from './api.js';
import {count, find, make, size} from './dom.js';
import * as playThrough from './playthrough.js';
import * as waterfall from './waterfall.js';

/** @typedef {import('./api.js').Game} Game */
/** @typedef {import('./api.js').Status} Status */
/** @typedef {{status?: Status, requests?: {lost?: number, events: ?import('./api.js').RequestEvent[]}}} Update */

const games = find('games', HTMLSelectElement);
const language = find('language', HTMLSelectElement);
const quality = find('quality', HTMLSelectElement);
const offline = find('offline', HTMLInputElement);
const languageNames = new Intl.DisplayNames('en', {type: 'language', fallback: 'none'});

/** What to say of a game, by where its content comes from. */
const NOTES = {here: '', elsewhere: 'plays other content', none: 'has no index yet'};

/** @type {?EventSource} */
let stream = null;
let choices = {languages: ['en'], qualities: ['high']};
let switching = 0;
let switchError = '';
/** @type {Game[]} */
let running = [];
let picked = ''; // the address that the user chose
let connectedTo = '';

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
  if (values.length !== select.length || values.some((value, i) => select.options[i].value !== value || select.options[i].textContent !== labels[i])) {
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

/** @param {string} tag */
function languageLabel(tag) {
  if (!tag) return 'Not set: the default';
  try {
    const name = languageNames.of(tag);
    return name ? `${name} (${tag})` : tag;
  } catch {
    return tag; // a name of the game's own
  }
}

/** @param {Status} status */
function showStatus({profile, stats, cache}) {
  showConnected(true);
  if (switching === 0) {
    const languages = [...new Set([...choices.languages, profile.language])];
    fill(language, languages, profile.language, languages.map(languageLabel));
    const tiers = profile.qualities ?? choices.qualities;
    const tier = tiers.find((name) => name.toLowerCase() === profile.quality.toLowerCase()) ?? profile.quality;
    const qualities = [...new Set([...tiers, tier])];
    fill(quality, qualities, tier, qualities.map((name) => name || 'Not set: the highest'));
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
  connectedTo = games.value;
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

/** Connects to the game that the user chose, or else to one that plays this server's content. */
function chooseGame() {
  const ours = running.filter((g) => g.named || g.content === 'here');
  const game = running.find((g) => g.address === picked) ?? ours.find((g) => g.address === connectedTo) ?? ours.at(-1);
  const labels = running.map((g) => [`${g.name || 'process'} (${g.pid})`, g.problem ? 'does not answer' : NOTES[g.content]].filter(Boolean).join(' '));
  const addresses = running.map((g) => g.address);
  if (game) fill(games, addresses, game.address, labels);
  else fill(games, ['', ...addresses], '', ['Choose a game', ...labels]);
  games.hidden = running.length === 0;
  find('other-games', HTMLElement).hidden = running.length === 0;
  find('other-content', HTMLElement).hidden = game?.content !== 'elsewhere';
  if (!game) {
    disconnect();
    showConnected(false);
  } else if (!stream || game.address !== connectedTo) {
    connect();
  }
  return game;
}

/** @param {boolean} requests whether to show those, or else the play-through */
function showTab(requests) {
  for (const id of ['waterfall', 'legend', 'clear']) find(id, HTMLElement).hidden = !requests;
  find('play-through', HTMLElement).hidden = requests;
  find('show-requests', HTMLElement).ariaSelected = String(requests);
  find('show-play-through', HTMLElement).ariaSelected = String(!requests);
  playThrough.refresh(connectedTo);
}

export async function follow() {
  for (; ; await pause(1000)) {
    /** @type {?{games: Game[], problem?: string}} */
    const answer = await ask(address('games')).catch(() => null);
    running = answer?.games ?? [];
    const game = chooseGame();
    showError(answer?.problem || game?.problem || switchError);
    if (game) await playThrough.refresh(game.address);
  }
}

games.addEventListener('change', () => {
  picked = games.value;
  chooseGame();
});
find('show-requests', HTMLElement).addEventListener('click', () => showTab(true));
find('show-play-through', HTMLElement).addEventListener('click', () => showTab(false));
language.addEventListener('change', () => set('language', language.value));
quality.addEventListener('change', () => set('quality', quality.value));
offline.addEventListener('change', () => set('offline', offline.checked ? 'on' : 'off'));
document.addEventListener('visibilitychange', () => document.hidden && disconnect()); // the game replays recent requests
