// Saves the page and the program, for sw.js to start them with no network. Content is the
// loader's to keep. Each build has a cache of its own, named after the game's folder too,
// since games may share an origin.

/** How long after the game's start to save it, in milliseconds. The first screen needs the processor more. */
const saveDelay = 1500;

/** @returns {Promise<Response | undefined>} */
async function savedProgram() {
  try {
    return await caches.match(programURL);
  } catch {
    return undefined; // the browser denies storage
  }
}

/**
 * Saves this build, and only then drops the older ones.
 * @param {Uint8Array[]} program
 * @returns {Promise<void>}
 */
async function saveForOffline(program) {
  await new Promise((resolve) => setTimeout(resolve, saveDelay));
  const name = `${folder} ${settings.build}`;
  const cache = await caches.open(name);
  if (!(await cache.match(folder))) {
    const page = await fetch(location.href, { cache: "no-cache" });
    const html = await page.text();
    if (!html.includes(settings.build)) {
      throw new Error("the host already has a newer page");
    }
    await cache.put(programURL, new Response(new Blob(program)));
    await cache.addAll(settings.files.map((file) => new Request(folder + file, { cache: "no-cache" })));
    await cache.put(folder, new Response(html, { headers: page.headers }));
  }
  program.length = 0; // which frees the memory
  for (const other of await caches.keys()) {
    if (other.startsWith(`${folder} `) && other !== name) {
      await caches.delete(other);
    }
  }
  await navigator.serviceWorker.register(`${folder}sw.js`);
}
