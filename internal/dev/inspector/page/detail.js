// @ts-check
// One concept, with its variants and what it needs.
import {address, ask} from './api.js';
import {button, find, make, path, size} from './dom.js';

/** @typedef {import('./api.js').Concept} Concept */
/** @typedef {import('./api.js').Variant} Variant */

const panel = find('detail', HTMLElement);
let name = '';

export function chosen() {
  return name;
}

/** @param {string} concept */
export async function open(concept) {
  name = concept;
  /** @type {?Concept} */
  const answer = await ask(address('concept', {name})).catch(() => null);
  if (name !== concept) return;
  if (answer) show(answer);
  else close();
}

export function refresh() {
  if (name) open(name);
}

function close() {
  name = '';
  panel.hidden = true;
}

/**
 * Shows a variant's picture, or else the file's extension.
 * @param {Concept} concept
 * @param {Variant} variant
 */
export function thumbnail(concept, variant) {
  const label = /\.(\w{1,4})$/.exec(concept.template || concept.name)?.[1] ?? '';
  if (!concept.image) return make('span', 'thumbnail', label);
  const image = make('img', '');
  const frame = make('span', 'thumbnail picture', image);
  image.alt = '';
  image.loading = 'lazy';
  image.addEventListener('load', () => image.classList.toggle('pixels', Math.max(image.naturalWidth, image.naturalHeight) < image.width));
  image.addEventListener('error', () => frame.replaceWith(make('span', 'thumbnail', label)));
  image.src = address('thumbnail', {name: concept.name, sha256: variant.sha256});
  return frame;
}

/** @param {Concept} concept */
export function show(concept) {
  name = concept.name;
  const facts = make('dl', 'facts');
  /** @type {(title: string, values: (Node|string)[]) => void} */
  const add = (title, values) => {
    if (values.length) facts.append(make('dt', '', title), make('dd', '', ...values));
  };
  add('Files', [...new Set(concept.variants.map((variant) => variant.file))].map((file) => make('code', '', file)));
  add('Bundles', (concept.bundles ?? []).map((bundle) => make('span', 'chip', bundle)));
  add('Needs', (concept.needs ?? []).map((need) => button('chip', () => open(need), path(need))));
  const variants = concept.variants.map((variant) => {
    const conditions = Object.entries(variant.when ?? {}).map(([variable, value]) => make('span', '', make('span', 'muted', `${variable} `), value));
    const card = make('div', 'variant', thumbnail(concept, variant),
      ...(conditions.length ? conditions : [make('span', '', 'everyone')]), make('span', 'muted', size(variant.bytes)));
    card.title = `${variant.file}\nSHA-256 ${variant.sha256}`;
    return card;
  });
  panel.replaceChildren(make('div', 'heading', make('h3', '', path(name)), button('', close, 'Close')), facts, make('div', 'variants', ...variants));
  panel.hidden = false;
}
