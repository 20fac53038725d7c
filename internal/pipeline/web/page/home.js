// Finds where the game's files are, and the name under which this browser stores the game.

/** The URL of the game's folder. The loader, too, goes by a base element. */
let folder = new URL("./", document.baseURI).href;

/**
 * Adds a base element if the host serves the folder's page with no slash after the folder's name.
 * @returns {Promise<void>}
 */
async function findFolder() {
  if (document.querySelector("base[href]") || /\/(index)?$|\.html?$/.test(location.pathname)) {
    return;
  }
  const href = `${location.origin}${location.pathname}/`;
  const record = await fetch(`${href}satchel-web.json`).then((response) => response.json()).catch(() => undefined);
  if (record?.id === settings.id) {
    document.head.prepend(Object.assign(document.createElement("base"), { href }));
    folder = href;
  }
}

/** @param {string} idOrFolder */
const homeKey = (idOrFolder) => `satchel home: ${idOrFolder}`;

/**
 * A game's home is the id that it had when this player first met it. It stays for as long as an
 * update keeps either the id or the folder, so a game can move and be renamed, if not both at once.
 * @returns {string | undefined} undefined on a first visit
 */
function knownHome() {
  return attempt(() => localStorage.getItem(homeKey(settings.id)) ?? localStorage.getItem(homeKey(folder))) ?? undefined;
}

const home = () => knownHome() ?? settings.id;

function rememberHome() {
  const name = home();
  attempt(() => [settings.id, folder].forEach((key) => localStorage.setItem(homeKey(key), name)));
}

/**
 * For what a browser may refuse, such as storage.
 * @template T
 * @param {() => T} action
 * @returns {T | undefined}
 */
function attempt(action) {
  try {
    return action();
  } catch {
    return undefined;
  }
}

/**
 * Like attempt, for what takes a while.
 * @template T
 * @param {() => Promise<T>} action
 * @returns {Promise<T | undefined>}
 */
async function attemptAsync(action) {
  return attempt(action)?.catch(() => undefined);
}
