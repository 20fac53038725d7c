// Saves the page and the program, for sw.js to start them with no network. Content is the
// loader's to keep. Each build has a cache of its own, named after the game's folder too,
// since games may share an origin.

const folder = new URL("./", location.href).href;
const programURL = folder + settings.program;
const cacheName = `${folder} ${settings.build}`;

/** @returns {Promise<Response | undefined>} */
async function savedProgram() {
  try {
    return await caches.match(programURL);
  } catch {
    return undefined; // the browser denies storage
  }
}

/**
 * Saves the program while it downloads, which is when the processor has time to spare.
 * @param {Response} copy
 * @param {boolean} fromHost  false if it came from a cache, perhaps this build's own
 * @returns {Promise<void>}
 */
async function saveProgram(copy, fromHost) {
  try {
    const cache = await caches.open(cacheName);
    if (fromHost || !(await cache.match(programURL))) {
      await cache.put(programURL, copy);
    }
  } finally {
    copy.body?.cancel().catch(() => {}); // it fails if the copy has been read
  }
}

/**
 * Saves one of the page's own files, under the spelling of its URL that sw.js looks for.
 * @param {Cache} cache
 * @param {string} path
 * @returns {Promise<void>}
 */
async function saveFile(cache, path) {
  const url = folder + path.split("/").map(encodeURIComponent).join("/");
  if (await cache.match(url, { ignoreVary: true })) {
    return;
  }
  const response = await fetch(url, { cache: "no-cache" });
  if (response.ok) {
    await cache.put(url, new Response(response.body, response)); // a frame refuses one that was redirected
  } else if (response.status !== 403 && response.status !== 404) { // a host keeps files such as _headers to itself
    throw new Error(`the server answered ${response.status} for ${path}`);
  }
}

/**
 * Saves the rest of this build, and only then drops the older ones.
 * @returns {Promise<void>}
 */
async function savePage() {
  const cache = await caches.open(cacheName);
  const saveFiles = () => Promise.all(settings.files.map((path) => saveFile(cache, path)));
  if (await cache.match(folder, { ignoreVary: true })) {
    saveFiles().catch(() => {}); // the host may have got one since, or there may be no network
  } else {
    const page = await fetch(location.href, { cache: "no-cache" });
    const html = await page.blob(); // as text, it would lose the mark of its encoding
    if (!(await html.text()).includes(settings.build)) {
      throw new Error("the host already has a newer page");
    }
    await saveFiles();
    await cache.put(folder, new Response(html, { headers: page.headers }));
  }
  for (const other of await caches.keys()) {
    if (other.startsWith(`${folder} `) && other !== cacheName) {
      await caches.delete(other);
    }
  }
  await navigator.serviceWorker.register(`${folder}sw.js`);
}
