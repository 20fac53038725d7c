// Fetches the head, the index and the core assets while the program downloads, and answers
// the loader's requests for them. The loader verifies these bytes as it does any others.
// Each is given out once, so a request that is repeated after a failure goes to the host.

/**
 * The type earlyPlan in early.go explains the fields.
 * @typedef {object} Early
 * @property {string} head
 * @property {string} index
 * @property {number} published
 * @property {string} minVersion
 * @property {string} bakedIndex
 * @property {number} size
 * @property {{path: string, start: number, end: number, packSize: number}[]} downloads
 * @property {Record<string, {pack: number, start: number, end: number}>} members
 * @property {Record<string, Record<string, number[]>>} choices
 */

/** How long after the game's start the answers are held, in milliseconds. */
const holdTime = 60_000;

/** After how long without an answer a request is left to the loader, if the game has started. */
const answerTime = 2000;

/**
 * @param {Early} early
 * @param {boolean} returning  the player has an index and the core assets in the loader's cache
 * @param {Promise<unknown>} turn  of the core assets, which are best left to arrive while the engine starts
 * @returns {{handOver: () => void, dropUnfinished: () => void, awaitsHead: () => boolean}} whose handOver must be called before the game starts
 */
function fetchEarly(early, returning, turn) {
  const plainFetch = fetch.bind(globalThis);
  const headURL = new URL(early.head, document.baseURI).href;
  let openHeads = 0;
  /** @type {typeof fetch} */
  const hostFetch = (url, options) => {
    if (url !== headURL) {
      return plainFetch(url, options);
    }
    openHeads++;
    return plainFetch(url, options).finally(() => openHeads--);
  };
  const locate = (/** @type {string} */ path) => new URL(path, headURL).href;

  /** @type {Map<string, {response: Promise<Response>, download: AbortController}>} */
  const files = new Map();
  /** @type {{url: string, start: number, end: number, size: number, bytes: Promise<Bytes>, given: number[][]}[]} */
  const spans = [];
  /** @type {Set<AbortController>} */
  const unfinished = new Set();
  let started = () => {};
  /** @type {Promise<void>} */
  const gameStart = new Promise((resolve) => (started = resolve));

  /**
   * @param {string} url
   * @param {RequestInit} options
   * @param {AbortController} download
   * @returns {Promise<Response>}
   */
  function request(url, options, download) {
    const response = hostFetch(url, { ...options, referrerPolicy: "no-referrer", signal: download.signal });
    const tooLate = Promise.all([gameStart, new Promise((resolve) => setTimeout(resolve, answerTime))]);
    Promise.race([response, tooLate.then(() => undefined)]).then((answered) => answered ?? download.abort(), () => {});
    unfinished.add(download);
    return response;
  }

  /**
   * @param {string} url
   * @param {RequestCache} cache
   * @returns {Promise<ArrayBuffer>}
   */
  function fetchFile(url, cache) {
    const download = new AbortController();
    const response = request(url, { cache }, download);
    files.set(url, { response, download });
    // A browser stops receiving a body that nobody reads, so a copy is read now.
    const body = response.then((r) => (r.ok ? r.clone().arrayBuffer() : Promise.reject(new Error(r.statusText))));
    body.catch(() => files.delete(url)).then(() => unfinished.delete(download));
    return body;
  }

  /** @param {Early["downloads"][number]} part */
  function fetchSpan({ path, start, end, packSize }) {
    const url = locate(path);
    const headers = { Range: `bytes=${start}-${end - 1}` };
    const download = new AbortController();
    const bytes = request(url, { cache: "no-store", headers }, download).then(async (response) => {
      const body = new Uint8Array(await response.arrayBuffer());
      const wanted = response.status === 206 ? body : body.subarray(start, end); // a host may ignore the range
      return response.ok && wanted.length === end - start ? wanted : Promise.reject(new Error(response.statusText));
    });
    bytes.catch(() => {}).then(() => unfinished.delete(download)); // after a failure, the loader asks the host itself
    spans.push({ url, start, end, size: packSize, bytes, given: [] });
  }

  /** @param {ArrayBuffer} head */
  function fetchIndex(head) {
    /** @type {{minVersion?: string, sha256: string, zstd?: {tag: string}}[]} */
    const indexes = JSON.parse(new TextDecoder().decode(head)).indexes;
    const { sha256, zstd } = indexes.find((range) => (range.minVersion ?? "") === early.minVersion) ?? indexes[indexes.length - 1];
    if (sha256 !== early.bakedIndex) {
      fetchFile(locate(`objects/${sha256.slice(0, 2)}/${sha256}${zstd ? `.${zstd.tag}.zst` : ""}`), "no-store");
    }
  }

  /**
   * Returns the answer to a request, if the page has asked for the same bytes.
   * @param {string} url
   * @param {RequestInit} options
   * @returns {Promise<Response> | undefined}
   */
  function answer(url, options) {
    const headers = new Headers(options.headers);
    const range = /^bytes=(\d+)-(\d+)$/.exec(headers.get("Range") ?? "");
    if (options.method !== "GET" || [...headers].length !== (range ? 1 : 0)) {
      return undefined;
    }
    if (range) {
      return answerFromPack(url, Number(range[1]), Number(range[2]) + 1, 206);
    }
    const file = files.get(url);
    if (file) {
      files.delete(url);
      options.signal?.addEventListener("abort", () => file.download.abort());
      return file.response;
    }
    const member = early.members[/\/objects\/..\/([0-9a-f]{12})[0-9a-f]{52}(\.\w+\.zst)?$/.exec(url)?.[1] ?? ""];
    return member && answerFromPack(locate(early.downloads[member.pack].path), member.start, member.end, 200);
  }

  /**
   * @param {string} url
   * @param {number} start
   * @param {number} end
   * @param {200 | 206} status
   * @returns {Promise<Response> | undefined}
   */
  function answerFromPack(url, start, end, status) {
    const span = spans.find((s) => s.url === url && s.start <= start && end <= s.end);
    if (!span || span.given.some(([from, to]) => from === start || to === end)) {
      return undefined;
    }
    span.given.push([start, end]);
    const headers = status === 206 ? { "Content-Range": `bytes ${start}-${end - 1}/${span.size}` } : undefined;
    return span.bytes.then((bytes) => new Response(bytes.subarray(start - span.start, end - span.start), { status, headers }));
  }

  const head = fetchFile(headURL, "no-cache");
  if (!returning) {
    head.then(fetchIndex).catch(() => {}); // the loader will say what is wrong
    turn.then(() => chooseDownloads(early).forEach((part) => (part.packSize ? fetchSpan(part) : fetchFile(locate(part.path), "no-store"))));
  }

  return {
    awaitsHead: () => openHeads > 0,
    // What has stopped the program's download may have left these silent for good.
    dropUnfinished() {
      unfinished.forEach((download) => download.abort());
    },
    handOver() {
      started();
      globalThis.fetch = (url, options) => {
        const held = typeof url === "string" && options && answer(url, options);
        if (!held) {
          return hostFetch(url, options);
        }
        /** @type {Promise<never>} */
        const aborted = new Promise((_, reject) => options.signal?.addEventListener("abort", reject));
        return Promise.race([held, aborted]).catch(() => hostFetch(url, options));
      };
      setTimeout(() => {
        files.clear();
        spans.length = 0;
      }, holdTime);
    },
  };
}

/**
 * Guesses the profile that the loader will detect. A wrong guess costs only time.
 * @param {Early} early
 * @returns {Early["downloads"]}
 */
function chooseDownloads({ choices, downloads }) {
  const tag = navigator.language.toLowerCase();
  const base = tag.split("-")[0];
  const script = attempt(() => `${base}-${new Intl.Locale(tag).maximize().script}`.toLowerCase());
  const sibling = Object.keys(choices).find((language) => language.startsWith(`${base}-`));
  const byQuality = choices[[tag, script, base, sibling].find((language) => language && choices[language]) ?? ""];

  // These are the bounds of device.Quality.
  const cores = navigator.hardwareConcurrency ?? 2;
  const memory = navigator.deviceMemory ?? 0;
  const tier = cores < 2 || (memory > 0 && memory < 3) ? "low" : cores < 6 || memory < 7 ? "medium" : "high";
  return byQuality[tier].map((i) => downloads[i]);
}
