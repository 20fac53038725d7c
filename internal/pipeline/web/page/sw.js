// The service worker that satchel web writes. When the host does not answer, it gives the
// copy that the page has saved of itself. The page's own files are those of the same build.

/** @type {ServiceWorkerGlobalScope} */
const worker = self;

/** How long to wait for the host when there is a copy, in milliseconds. */
const patience = 2000;

/** The same, once the host is known to have another page. */
const patienceWhenOutdated = 15_000;

const folder = worker.registration.scope;

/** A build's cache has an entry of this name while that is so. */
const outdatedMark = `${folder}?outdated`;

/**
 * The build of the page that was given out last. Once the worker has been idle it is
 * unknown again, and by then that page has dropped the other builds.
 * @type {string | undefined}
 */
let currentBuild;

worker.addEventListener("install", () => worker.skipWaiting());
worker.addEventListener("activate", (event) => event.waitUntil(worker.clients.claim()));

worker.addEventListener("fetch", (event) => {
  const { request } = event;
  const url = request.url.replace(/[?#].*/, "").replace(/\/$/, "/index.html");
  // The program and the content are fetched by scripts, and so have no destination.
  if (request.method === "GET" && request.destination !== "" && url.startsWith(folder)) {
    const path = url.slice(folder.length).split("/").map(decodeURIComponent).map(encodeURIComponent).join("/");
    event.respondWith(path === "index.html" ? newestPage(event) : fileOfCurrentBuild(request, folder + path));
  }
});

/**
 * Prefers the host's page, so that an update shows at the next start.
 * @param {FetchEvent} event
 * @returns {Promise<Response>}
 */
async function newestPage(event) {
  const copy = await caches.match(folder, { ignoreVary: true });
  if (!copy) {
    currentBuild = undefined;
    return fetch(event.request);
  }
  const fresh = fetchPage(event.request);
  const saved = await readPage(copy);
  const wait = (await caches.match(outdatedMark)) ? patienceWhenOutdated : patience;
  event.waitUntil(fresh.then((page) => page?.build && noteHostsBuild(saved.build, page.build)));
  const page = (await Promise.race([fresh, new Promise((resolve) => setTimeout(resolve, wait))])) ?? saved;
  currentBuild = page.build;
  return page.response;
}

/** @typedef {{response: Response, build?: string}} Page */

/**
 * @param {Response} response
 * @returns {Promise<Page>}
 */
async function readPage(response) {
  const html = await response.blob();
  return { response: new Response(html, response), build: /"build":"([0-9a-f]{16})"/.exec(await html.text())?.[1] };
}

/**
 * @param {Request} request
 * @returns {Promise<Page | undefined>} undefined if the host does not give it
 */
async function fetchPage({ url, redirect }) {
  try {
    const response = await fetch(url, { cache: "no-cache", redirect, signal: AbortSignal.timeout(patienceWhenOutdated) });
    if (response.type === "opaqueredirect") {
      return { response };
    }
    return response.ok ? await readPage(response) : undefined;
  } catch {
    return undefined;
  }
}

/**
 * Without this, a player whose link is always slow would never get an update.
 * @param {string | undefined} savedBuild
 * @param {string} hostsBuild
 * @returns {Promise<void>}
 */
async function noteHostsBuild(savedBuild, hostsBuild) {
  const cache = await caches.open(`${folder} ${savedBuild}`);
  await (hostsBuild === savedBuild ? cache.delete(outdatedMark) : cache.put(outdatedMark, new Response()));
}

/**
 * Never gives a page the file of another build. A build's name covers its files, so a
 * saved one needs no word from the host.
 * @param {Request} request
 * @param {string} savedAs
 * @returns {Promise<Response>}
 */
async function fileOfCurrentBuild(request, savedAs) {
  if (!(await caches.match(savedAs, { ignoreVary: true }))) {
    return fetch(request);
  }
  const saved = await caches.match(savedAs, { ignoreVary: true, cacheName: currentBuild && `${folder} ${currentBuild}` });
  return saved ?? fetch(request, { cache: "no-cache" });
}
