// The service worker that satchel web writes. When the host does not answer with the game, it gives
// the copy that the page has saved of itself. The page's own files are those of the same build.

const worker = /** @type {ServiceWorkerGlobalScope} */ (/** @type {unknown} */ (self));

/** How long to wait for the host when there is a copy, in milliseconds. */
const patience = 2000;

/** The same, once the host is known to have another page. */
const patienceWhenOutdated = 15_000;

const folder = worker.registration.scope;

/** While that is so, the saved build's cache holds that page under this name. */
const outdatedMark = `${folder}?outdated`;

/** A page that cannot get its program leaves this entry there, and reloads. */
const wantedMark = `${folder}?wanted`;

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
  const saved = await readPage(copy);
  const cache = await caches.open(`${folder} ${saved.build}`);
  let page = saved;
  if (!(await cache.delete(wantedMark))) {
    const wait = (await cache.match(outdatedMark, { ignoreVary: true })) ? patienceWhenOutdated : patience;
    const fresh = fetchPage(event.request).then((hosts) => noteHostsPage(cache, saved, hosts));
    event.waitUntil(fresh);
    /** @type {Promise<undefined>} */
    const tooLate = new Promise((resolve) => setTimeout(resolve, wait));
    page = (await Promise.race([fresh, tooLate])) ?? saved;
  }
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
 * @returns {Promise<Page | undefined>} undefined if the host gives no build of the game, as during maintenance
 */
async function fetchPage({ url, redirect }) {
  /** @type {RequestInit} */
  const options = { cache: "no-cache", signal: AbortSignal.timeout(patienceWhenOutdated) };
  try {
    const response = await fetch(url, { ...options, redirect });
    const isRedirect = response.type === "opaqueredirect";
    const end = isRedirect ? await fetch(url, { ...options, mode: "no-cors" }) : response;
    if (end.type === "opaque") {
      return { response }; // the game has moved to another site
    }
    const page = await readPage(end);
    return !end.ok || !page.build ? undefined : isRedirect ? { response } : page;
  } catch {
    return undefined;
  }
}

/**
 * Without this, a player whose link is always slow would never get an update.
 * @param {Cache} cache  of the saved page
 * @param {Page} saved
 * @param {Page | undefined} hosts
 * @returns {Promise<Page | undefined>} hosts
 */
async function noteHostsPage(cache, saved, hosts) {
  if (hosts?.build) {
    const noting = hosts.build === saved.build ? cache.delete(outdatedMark) : cache.put(outdatedMark, hosts.response.clone());
    await noting.catch(() => {}); // storage may be full
  }
  return hosts;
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
