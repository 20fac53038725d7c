// Runs main.wasm with the arguments in the page's query, and gives the tests ways
// to watch it and to tamper with its storage.

/** @type {number | undefined} */
var exitCode;
addEventListener("error", () => (exitCode ??= -1));

var transactions = 0;
const transaction = IDBDatabase.prototype.transaction;
IDBDatabase.prototype.transaction = function (/** @type {Parameters<typeof transaction>} */ ...args) {
  transactions++;
  return transaction.apply(this, args);
};

var reads = 0;
const get = IDBObjectStore.prototype.get;
IDBObjectStore.prototype.get = function (/** @type {IDBValidKey | IDBKeyRange} */ key) {
  reads++;
  return get.call(this, key);
};

let entries = 0;

/** @returns {number} how often the browser has entered Go */
function taskNumber() {
  return entries;
}

async function start() {
  const go = new Go();
  go.argv.push(...args);
  go.exit = (/** @type {number} */ code) => {
    exitCode = code;
    console.log(`exit code ${code}`);
  };

  const resume = go._resume;
  go._resume = () => {
    entries++;
    resume.call(go);
  };
  go.run((await WebAssembly.instantiateStreaming(fetch("main.wasm"), go.importObject)).instance);
}

/**
 * @param {object} command
 * @returns {Promise<object>} the game's reply
 */
function ask(command) {
  return new Promise((resolve) => obey(JSON.stringify(command), resolve)).then(JSON.parse);
}

/**
 * @template T
 * @param {IDBRequest<T>} request
 * @returns {Promise<T>}
 */
function result(request) {
  return new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });
}

/**
 * @param {string} name
 * @param {string} store
 * @returns {Promise<number>}
 */
async function count(name, store) {
  const db = await result(indexedDB.open(name));
  return result(db.transaction(store).objectStore(store).count()).finally(() => db.close());
}

/**
 * @param {string} name
 * @param {number} size without the checksum
 * @returns {Promise<boolean>}
 */
async function hasPiece(name, size) {
  const db = await result(indexedDB.open(name));
  const pieces = await result(db.transaction("pieces").objectStore("pieces").getAll());
  db.close();
  return pieces.some((piece) => piece.length === size + 8);
}

/**
 * @param {string} name
 * @param {number} version
 */
async function upgrade(name, version) {
  (await result(indexedDB.open(name, version))).close();
}

/**
 * @param {string} name
 * @param {string} store
 * @param {"flip" | "cut" | "delete" | "text"} how
 */
async function damageLast(name, store, how) {
  const db = await result(indexedDB.open(name));
  const cursor = await result(db.transaction(store, "readwrite").objectStore(store).openCursor(null, "prev"));
  if (!cursor) {
    throw new Error(`${store} is empty`);
  }
  const value = cursor.value;
  const damaged = { flip: value.with(5, ~value[5]), cut: value.slice(1), text: "text" };
  await (how === "delete" ? result(cursor.delete()) : result(cursor.update(damaged[how])));
  db.close();
}

/** @typedef {Record<string, [IDBValidKey, string][]>} Dump keys and base64 values, by store */

/**
 * @param {string} name
 * @returns {Promise<Dump>}
 */
async function dump(name) {
  const db = await result(indexedDB.open(name));
  /** @type {Dump} */
  const stores = {};
  for (const store of db.objectStoreNames) {
    const rows = db.transaction(store).objectStore(store);
    const [keys, values] = await Promise.all([result(rows.getAllKeys()), result(rows.getAll())]);
    stores[store] = keys.map((key, i) => [key, values[i].toBase64()]);
  }
  db.close();
  return stores;
}

/**
 * Makes a database of format 1 from a dump.
 * @param {string} name
 * @param {Dump} stores
 */
async function restore(name, stores) {
  const request = indexedDB.open(name, 1);
  request.onupgradeneeded = () => {
    for (const [store, rows] of Object.entries(stores)) {
      const created = request.result.createObjectStore(store, { autoIncrement: store === "journal" });
      rows.forEach(([key, value]) => created.put(Uint8Array.fromBase64(value), key));
    }
  };
  (await result(request)).close();
}

/** Fails the next read of many values, as a browser does that has lost one's file. */
async function failNextGetAll() {
  const getAll = IDBObjectStore.prototype.getAll;
  IDBObjectStore.prototype.getAll = function () {
    IDBObjectStore.prototype.getAll = getAll;
    const request = /** @type {IDBRequest} */ ({ error: new DOMException("lost", "NotReadableError") });
    setTimeout(() => request.onerror?.(new Event("error")));
    return request;
  };
}

/**
 * Fetches files as a page without Satchel would, and stores nothing.
 * @param {string[]} urls
 * @returns {Promise<number>} the bytes received
 */
async function fetchAll(urls) {
  const queue = urls.values();
  let bytes = 0;
  // A browser refuses thousands of requests at once. This is more than HTTP/2 hosts take.
  const lanes = Array.from({ length: 256 }, async () => {
    for (const url of queue) {
      const response = await fetch(url, { cache: "no-store" });
      if (!response.ok) {
        throw new Error(`${url}: ${response.status}`);
      }
      const body = await response.arrayBuffer();
      bytes += body.byteLength;
    }
  });
  await Promise.all(lanes);
  return bytes;
}

start();
