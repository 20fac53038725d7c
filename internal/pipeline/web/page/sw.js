// The service worker that satchel web writes. When the host does not answer, it gives the
// page and the page's own files from the copy that the page has saved.

/** @type {ServiceWorkerGlobalScope} */
const worker = self;

/** How long to wait for the host when there is a copy, in milliseconds. */
const patience = 2000;

/** The same, once an answer that came too late has shown that the host has a newer page. */
const patienceWhenOutdated = 15_000;

const folder = worker.registration.scope;

/** A build's cache has an entry of this name if that has happened. */
const outdatedMark = `${folder}?outdated`;

worker.addEventListener("install", () => worker.skipWaiting());
worker.addEventListener("activate", (event) => event.waitUntil(worker.clients.claim()));

worker.addEventListener("fetch", (event) => {
  const { request } = event;
  const url = request.url.replace(/[?#].*/, "");
  // The program and the content are fetched by scripts, and so have no destination.
  if (request.method === "GET" && request.destination !== "" && url.startsWith(folder)) {
    const path = url.slice(folder.length).split("/").map(decodeURIComponent).map(encodeURIComponent).join("/");
    event.respondWith(newest(event, path === "index.html" ? folder : folder + path));
  }
});

/**
 * Prefers the host's file, so that an update shows at the next start.
 * @param {FetchEvent} event
 * @param {string} savedAs
 * @returns {Promise<Response>}
 */
async function newest(event, savedAs) {
  const saved = await caches.match(savedAs, { ignoreVary: true });
  if (!saved) {
    return fetch(event.request);
  }
  const wait = (await caches.match(outdatedMark)) ? patienceWhenOutdated : patience;
  const fresh = fetchWhole(event.request, savedAs === folder ? patienceWhenOutdated : wait);
  const inTime = await Promise.race([fresh, new Promise((resolve) => setTimeout(resolve, wait))]);
  if (!inTime && savedAs === folder) {
    event.waitUntil(markIfOutdated(saved.clone(), fresh));
  }
  return inTime ?? saved;
}

/**
 * @param {Request} request
 * @param {number} limit  in milliseconds
 * @returns {Promise<Response | undefined>} undefined if the host does not give the file
 */
async function fetchWhole({ url, redirect }, limit) {
  try {
    const fresh = await fetch(url, { cache: "no-cache", redirect, signal: AbortSignal.timeout(limit) });
    if (fresh.type === "opaqueredirect") {
      return fresh;
    }
    return fresh.ok ? new Response(await fresh.arrayBuffer(), fresh) : undefined;
  } catch {
    return undefined;
  }
}

/**
 * Without this, a player whose link is always slow would never get an update.
 * @param {Response} saved
 * @param {Promise<Response | undefined>} late
 * @returns {Promise<void>}
 */
async function markIfOutdated(saved, late) {
  const buildOf = async (/** @type {Response | undefined} */ page) => /"build":"([0-9a-f]{16})"/.exec((await page?.text()) ?? "")?.[1];
  const [own, hosts] = [await buildOf(saved), await buildOf(await late)];
  if (hosts && hosts !== own) {
    const cache = await caches.open(`${folder} ${own}`);
    await cache.put(outdatedMark, new Response());
  }
}
