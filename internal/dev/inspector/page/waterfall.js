// @ts-check
// A game's requests as bars on a time axis. A load takes milliseconds and the next may come
// minutes later, so each burst of requests has an axis of its own.
import {button, clock, count, duration, find, make, path, size} from './dom.js';
import * as detail from './detail.js';

/** @typedef {import('./api.js').RequestEvent} RequestEvent */
/** @typedef {import('./api.js').Stage} Stage */
/** @typedef {{stage: Stage, at: number}} Step */
/**
 * One row. callers counts the loads of the concept that have their bytes and are not ready yet.
 * own is for a request that a fallback has answered: the row goes on with the player's own variant,
 * which is missing, or has arrived and is yet to be shown.
 * @typedef {{concept: string, steps: Step[], source: string, bytes: number, error: string, fallback: string,
 *   callers: number, own?: 'missing'|'arrived', burst: Burst}} Request
 */
/** @typedef {{start: number, end: number, total: number, requests: Request[], element: ?HTMLElement}} Burst */

const BURST_GAP = 1000;
const MAX_REQUESTS = 300;
const REDRAW_EVERY = 100;

/** @type {Record<Stage, number>} Each request's steps come in this order. */
const ORDER = {queued: 0, downloading: 1, local: 2, decoding: 3, ready: 4, failed: 4, cancelled: 4};

const element = find('waterfall', HTMLElement);

/** @type {Burst[]} The newest is first. */
let bursts = [];
/** @type {Map<string, Request>} Each concept's last request. */
const latest = new Map();
let kept = 0;
let missed = 0;
let lag = Infinity; // of the game's clock behind ours
let timer = 0;

export function clear() {
  bursts = [];
  latest.clear();
  kept = missed = 0;
  lag = Infinity;
  draw();
}

/**
 * @param {RequestEvent[]} events
 * @param {number} lost
 */
export function add(events, lost) {
  if (lost > 0 && bursts.length > 0) {
    missed += lost;
    latest.clear(); // their ends may be among the lost
  }
  for (const event of events) record(event);
  timer ||= window.setTimeout(draw, REDRAW_EVERY);
}

/** @param {Request} request */
function lastStep(request) {
  return request.steps[request.steps.length - 1];
}

/** @param {Request} request */
function isActive(request) {
  return latest.get(request.concept) === request && ['queued', 'downloading', 'decoding'].includes(lastStep(request).stage);
}

/** @param {Request} request */
function isFetching(request) {
  return ORDER[lastStep(request).stage] < ORDER.local;
}

/**
 * Reports whether an event that repeats a step is that of another caller of the same request.
 * @param {RequestEvent} event
 * @param {Request} request
 */
function sharesWork({stage, shared}, request) {
  if (stage === 'decoding' || stage === 'ready') return request.callers > 0 || isActive(request);
  return shared || isActive(request);
}

/** @param {RequestEvent} event */
function record(event) {
  const {time, concept, stage, prefetch} = event;
  const at = Date.parse(time) + Number(`0.${/\.\d{3}(\d+)/.exec(time)?.[1] ?? 0}`); // Date drops microseconds
  lag = Math.min(lag, Date.now() - at);
  let earlier = latest.get(concept);
  if (earlier && earlier.own !== 'missing' && !isActive(earlier) && at - lastStep(earlier).at > 10 * BURST_GAP) earlier = undefined;
  if (stage === 'local' && event.error) {
    noteStandIn(earlier && (earlier.own || earlier.error || isFetching(earlier)) ? earlier : begin(concept, {stage: 'failed', at}), event, at);
  } else if (earlier?.own) {
    followOwn(earlier, event, at);
  } else if (earlier && isFetching(earlier) && (stage === 'decoding' || stage === 'ready')) {
    // That is of another variant, which shows meanwhile.
  } else if (earlier && stage === 'queued' && !earlier.source && lastStep(earlier).stage === 'decoding') {
    earlier.steps = [{stage, at}]; // and so was that
  } else {
    const isNextStep = earlier && ORDER[stage] > ORDER[lastStep(earlier).stage];
    const request = earlier && (isNextStep || sharesWork(event, earlier)) ? earlier : begin(concept, {stage, at});
    request.callers = Math.max(0, (earlier?.callers ?? 0) + Number(stage === 'local' && !prefetch) - Number(stage === 'ready'));
    if (request !== earlier || isNextStep) advance(request, event, at);
  }
}

/**
 * @param {Request} request
 * @param {RequestEvent} event
 * @param {number} at
 */
function advance(request, {stage, source, bytes, shared, fallback, error}, at) {
  if (lastStep(request).stage !== stage) request.steps.push({stage, at});
  request.source = shared ? 'shared' : source ?? request.source;
  request.bytes = bytes ?? request.bytes;
  request.error = error ?? '';
  if (fallback) request.fallback = describe(fallback);
  request.burst.end = Math.max(request.burst.end, at);
  request.burst.element = null;
}

/** @param {Record<string, string>} variant */
function describe(variant) {
  return Object.entries(variant).map((pair) => pair.join(' ')).join(', ') || 'everyone';
}

/**
 * Notes that a fallback serves, because the player's own variant is slow or has failed.
 * @param {Request} request
 * @param {RequestEvent} event
 * @param {number} at
 */
function noteStandIn(request, event, at) {
  request.own = 'missing';
  request.fallback = describe(event.fallback ?? {});
  request.burst.element = null;
  if (!event.awaited || !isFetching(request)) followOwn(request, {...event, stage: 'failed'}, at);
}

/**
 * Leaves out the fallback's own steps, and each further attempt that fails.
 * @param {Request} request
 * @param {RequestEvent} event
 * @param {number} at
 */
function followOwn(request, event, at) {
  const {stage} = event;
  const isNextStep = ORDER[stage] > ORDER[lastStep(request).stage];
  if (request.own === 'arrived') {
    if (isNextStep) advance(request, event, at);
    if (ORDER[stage] === ORDER.ready) request.own = undefined;
  } else if (stage === 'local') {
    request.own = 'arrived';
    request.fallback = '';
    advance(request, event, at);
  } else if (stage === 'failed' ? !request.error : stage === 'downloading' && isNextStep) {
    advance(request, event, at);
  }
}

/**
 * @param {string} concept
 * @param {Step} first
 */
function begin(concept, first) {
  const {at} = first;
  if (bursts.length === 0 || at - bursts[0].end > BURST_GAP) bursts.unshift({start: at, end: at, total: 0, requests: [], element: null});
  /** @type {Request} */
  const request = {concept, steps: [first], source: '', bytes: 0, error: '', fallback: '', callers: 0, burst: bursts[0]};
  bursts[0].requests.push(request);
  bursts[0].total++;
  latest.set(concept, request);
  if (++kept > MAX_REQUESTS) {
    const oldest = bursts[bursts.length - 1];
    oldest.requests.splice(Math.max(0, oldest.requests.findIndex((r) => !isActive(r))), 1); // in latest, it takes its own last steps
    if (oldest.requests.length === 0) bursts.pop();
    oldest.element = null;
    kept--;
  }
  return request;
}

function draw() {
  window.clearTimeout(timer);
  timer = 0;
  const now = Date.now() - lag;
  const sections = bursts.map((burst) => {
    const active = burst.requests.some(isActive);
    if (active) timer ||= window.setTimeout(draw, REDRAW_EVERY);
    if (active || !burst.element) burst.element = drawBurst(burst, active ? Math.max(now, burst.end) : burst.end);
    return burst.element;
  });
  if (missed) sections.unshift(make('p', 'muted', `The game was too quick for ${count(missed, 'event')}.`));
  element.replaceChildren(...sections.length ? sections : [make('p', 'empty', 'What the game loads appears here.')]);
}

/**
 * Shows an error with its cause first. A loader's errors start with where they happened,
 * which the row says already: the concept, and the object's URL or digest.
 * @param {string} message
 */
function failure(message) {
  const cause = message.replace(/^(?:(?:concept "[^]*?"|\S*(?:\/|[0-9a-f]{16})\S*): )+/, '');
  const element = make('small', 'error', cause);
  element.title = message;
  return element;
}

/**
 * @param {Burst} burst
 * @param {number} end
 */
function drawBurst(burst, end) {
  const span = Math.max(end - burst.start, 1);
  const percent = (/** @type {number} */ time) => `${100 * time / span}%`;
  const rows = burst.requests.map((request) => {
    const {steps} = request;
    const last = lastStep(request);
    const finish = isActive(request) ? end : last.at;
    const bars = steps.map(({stage, at}, i) => {
      const next = steps[i + 1];
      // Bytes at hand are the end of a plain read, and otherwise wait for a worker.
      const bar = make('i', stage !== 'local' ? stage : next ? 'queued' : 'ready');
      bar.style.left = percent(at - burst.start);
      bar.style.width = percent((next?.at ?? finish) - at);
      return bar;
    });
    const ended = last.stage === 'ready' || last.stage === 'local';
    const origin = ended ? request.source || 'memory' : last.stage;
    const row = button('request', () => detail.open(request.concept), path(request.concept), make('span', 'track', ...bars),
      make('span', `origin ${ended ? '' : last.stage}`, origin), make('span', 'number', duration(finish - steps[0].at)));
    row.title = [size(request.bytes), ...steps.map((step) => `${step.stage} at ${duration(step.at - steps[0].at)}`)].join('\n');
    if (request.error) row.append(failure(request.error));
    if (request.fallback) row.append(make('small', 'muted', `a fallback: the variant for ${request.fallback}`));
    return row;
  });
  const total = count(burst.total, 'request');
  const title = `${clock(burst.start)}, ${burst.total > rows.length ? `${rows.length} of ${total}` : total}`;
  return make('section', 'burst', make('h3', '', make('span', '', title), make('span', '', duration(end - burst.start))), ...rows);
}

find('clear', HTMLButtonElement).addEventListener('click', clear);
