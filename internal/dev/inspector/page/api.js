// @ts-check
// The server's answers, and how to ask for them.

/** @typedef {{name: string, auto: boolean, concepts: number, bytes: number}} Bundle */
/** @typedef {{file: string, line: number, message: string, warning: boolean}} Problem */
/**
 * @typedef {{title: string, sequence: number, built: string, tookMs: number, concepts: number, bytes: number,
 *   bundles: Bundle[], problems: Problem[], unlisted: number, errors: number, languages: string[], qualities: string[]}} Summary
 */
/** @typedef {{when?: Record<string, string>, file: string, bytes: number, sha256: string}} Variant */
/**
 * @typedef {{name: string, template: string, bytes: number, core: boolean, image: boolean,
 *   bundles?: string[], needs?: string[], variants: Variant[]}} Concept
 */
/** @typedef {{total: number, rows: Concept[]}} ConceptPage */
/** @typedef {{name: string, pid: number, address: string, problem?: string, named: boolean, content: 'here'|'elsewhere'|'none'}} Game */
/** @typedef {'queued'|'downloading'|'local'|'decoding'|'ready'|'failed'|'cancelled'} Stage */
/**
 * @typedef {{time: string, concept: string, stage: Stage, source?: string, bytes?: number, shared?: boolean,
 *   fallback?: Record<string, string>, awaited?: boolean, prefetch?: boolean, error?: string}} RequestEvent
 */
/**
 * @typedef {{profile: {language: string, quality: string, qualities?: string[]}, index: ?{sequence?: number},
 *   stats: {hits: number, misses: number, bytes: number, decodedBytes: number, offline: boolean, volatile: boolean},
 *   cache: {objects: number, bytes: number, keptBytes: number}}} Status
 */

/**
 * @param {string} name
 * @param {Record<string, string|number>} [query]
 */
export function address(name, query = {}) {
  return `/api/${name}?${new URLSearchParams(Object.entries(query).map(([key, value]) => [key, String(value)]))}`;
}

/**
 * Resolves to the answer, or to null if it has no content.
 * @template T
 * @param {string} url
 * @param {RequestInit} [options]
 * @returns {Promise<?T>}
 */
export async function ask(url, options) {
  const response = await fetch(url, options);
  if (!response.ok) throw new Error((await response.text()).trim());
  return response.status === 204 ? null : response.json();
}

/**
 * Waits, and then for as long as the tab is hidden: a browser has only six connections
 * to a host, which a few forgotten tabs would use up.
 * @param {number} milliseconds
 */
export async function pause(milliseconds) {
  await new Promise((resolve) => setTimeout(resolve, milliseconds));
  while (document.hidden) {
    await new Promise((resolve) => document.addEventListener('visibilitychange', resolve, {once: true}));
  }
}
