// Saves the page and the program, for sw.js to start them with no network. Content is the
// loader's to keep. Each build has a cache for its page, named "FOLDER BUILD". Each program has one
// for its pieces, named after the game's home, so it outlasts a move and a change of content.

/** @param {Outline} [program] */
const programCache = (program) => `satchel program: ${encodeURIComponent(home())} ${program?.name ?? ""}`;

/** @param {number} number */
const pieceKey = (number) => new URL(`/${number}`, folder).href;

/** @param {Outline} program */
const pieceCount = (program) => Math.ceil(program.size / settings.pieceSize);

/**
 * @param {Outline} program
 * @param {number} number
 * @returns {Promise<Bytes | undefined>}
 */
function savedPiece(program, number) {
  return attemptAsync(async () => {
    const response = await caches.match(pieceKey(number), { cacheName: programCache(program) });
    return response && new Uint8Array(await response.arrayBuffer());
  });
}

/**
 * @param {Outline} program
 * @returns {Promise<number | undefined>} how many of its pieces are saved
 */
function countSaved(program) {
  const name = programCache(program);
  return attemptAsync(async () => ((await caches.has(name)) ? (await (await caches.open(name)).keys()).length : 0));
}

/** @param {Outline} program */
const isSaved = async (program) => (await countSaved(program)) === pieceCount(program);

/**
 * @typedef {object} SavedBuild
 * @property {string} cacheName
 * @property {string} folder
 * @property {Outline} [program]  unless it is in the page's cache, as it is for a page with no id
 */

/**
 * Lists the other builds of this game that are saved, in any folder of the origin, the oldest first.
 * @returns {Promise<SavedBuild[]>}
 */
async function otherBuilds() {
  const names = (await attemptAsync(() => caches.keys())) ?? [];
  const builds = await Promise.all(names.map((cacheName) => attemptAsync(async () => {
    const at = /^(\S+\/) [0-9a-f]{16}$/.exec(cacheName)?.[1];
    const page = at && cacheName !== `${folder} ${settings.build}` && (await caches.match(at, { cacheName, ignoreVary: true }));
    if (!page) {
      return undefined;
    }
    const html = await page.text();
    /** @type {Partial<Settings> & {early?: {game?: string}}} */
    const its = JSON.parse(/\((\{"build":.*)\);$/m.exec(html)?.[1] ?? "");
    const hasTitle = () => new DOMParser().parseFromString(html, "text/html").title === document.title;
    const isThisGame = at === folder || (its.id ? its.id === settings.id : its.early?.game === settings.package && hasTitle());
    return isThisGame ? { cacheName, folder: at, program: its.id ? its.program : undefined } : undefined;
  })));
  return builds.filter((build) => build !== undefined);
}

/**
 * Has sw.js start the last saved build, if there is one. That brings its own page, program and index.
 * @returns {Promise<void>}
 */
async function startSavedBuild() {
  const build = (await otherBuilds()).at(-1);
  if (!build || (build.program && !(await isSaved(build.program))) || !(await navigator.serviceWorker.getRegistration(build.folder))) {
    return;
  }
  const cache = await caches.open(build.cacheName);
  const mark = `${build.folder}?wanted`;
  if (await cache.delete(mark)) {
    return; // no worker has heeded the last request, and this page must not reload for ever
  }
  await cache.put(mark, new Response());
  if (location.href.startsWith(build.folder)) {
    location.reload();
  } else {
    location.replace(build.folder + location.search + location.hash);
  }
}

/**
 * Drops the game's programs but for this build's and those of some others.
 * @param {SavedBuild[]} builds
 * @returns {Promise<void>}
 */
async function dropOtherPrograms(builds) {
  const needed = [settings, ...builds].map((build) => programCache(build.program));
  const names = await caches.keys();
  await Promise.all(names.filter((name) => name.startsWith(programCache()) && !needed.includes(name)).map((name) => caches.delete(name)));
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
 * Returns this page as the host sent it. If it came through sw.js, that has kept it.
 * @returns {Promise<Response>}
 */
async function ownPage() {
  for (const get of [() => caches.match(`${folder}?outdated`, { ignoreVary: true }), () => fetch(location.href, { cache: "no-cache" })]) {
    const page = await get();
    const html = await page?.blob(); // as text, it would lose the mark of its encoding
    if ((await html?.text())?.includes(settings.build)) {
      return new Response(html, { headers: page?.headers });
    }
  }
  throw new Error("the host already has a newer page");
}

/**
 * Saves the rest of this build, and only then drops the others.
 * @returns {Promise<void>}
 */
async function savePage() {
  const cacheName = `${folder} ${settings.build}`;
  const cache = await caches.open(cacheName);
  const saveFiles = () => Promise.all(settings.files.map((path) => saveFile(cache, path)));
  const isNew = !(await cache.match(folder, { ignoreVary: true }));
  if (isNew) {
    const page = await ownPage();
    await saveFiles();
    await cache.put(folder, page);
  } else {
    saveFiles().catch(() => {}); // the host may have got one since, or there may be no network
  }
  const others = await otherBuilds();
  // A saved build that starts in place of a new one leaves what has arrived of that.
  if (isNew || others.length > 0) {
    const folders = new Set([folder, ...others.map((build) => build.folder)]);
    for (const name of await caches.keys()) {
      if (folders.has(name.split(" ")[0]) && name !== cacheName) {
        await caches.delete(name);
      }
    }
    await dropOtherPrograms([]);
    for (const registration of await navigator.serviceWorker.getRegistrations()) {
      if (registration.scope !== folder && folders.has(registration.scope)) {
        attempt(() => localStorage.removeItem(homeKey(registration.scope)));
        await registration.unregister();
      }
    }
  }
  await navigator.serviceWorker.register(`${folder}sw.js`);
}
