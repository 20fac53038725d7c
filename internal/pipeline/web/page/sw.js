// The service worker that satchel web writes. When the host does not answer, it gives the
// page and the page's own files from the copy that the page has saved.

/** @type {ServiceWorkerGlobalScope} */
const worker = self;

/** How long to wait for the host when there is a copy, in milliseconds. */
const patience = 2000;

worker.addEventListener("install", () => worker.skipWaiting());
worker.addEventListener("activate", (event) => event.waitUntil(worker.clients.claim()));

worker.addEventListener("fetch", (event) => {
  const { request } = event;
  const folder = worker.registration.scope;
  const url = request.url.replace(/[?#].*/, "");
  // The program and the content are fetched by scripts, and so have no destination.
  if (request.method === "GET" && request.destination !== "" && url.startsWith(folder)) {
    event.respondWith(newest(request, url === `${folder}index.html` ? folder : url));
  }
});

/**
 * Prefers the host's file, so that an update shows at the next start.
 * @param {Request} request
 * @param {string} savedAs
 * @returns {Promise<Response>}
 */
async function newest(request, savedAs) {
  const saved = await caches.match(savedAs, { ignoreVary: true });
  if (!saved) {
    return fetch(request);
  }
  try {
    const fresh = await fetch(request.url, { cache: "no-cache", redirect: request.redirect, signal: AbortSignal.timeout(patience) });
    if (fresh.type === "opaqueredirect") {
      return fresh;
    }
    return fresh.ok ? new Response(await fresh.arrayBuffer(), fresh) : saved;
  } catch {
    return saved;
  }
}
