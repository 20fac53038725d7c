// Downloads the gzip files that hold the program and its patches.

/** @typedef {Uint8Array<ArrayBuffer>} Bytes */

/** How long a download may stay silent, in milliseconds. */
const stallLimit = 15_000;

/** The host has answered, but not with the file. */
class WrongAnswer extends Error {}

/** @param {Bytes[]} chunks */
const isGzip = (chunks) => chunks[0]?.[0] === 0x1f && (chunks[0][1] ?? chunks[1]?.[0]) === 0x8b;

/** A Download keeps what has arrived of one file, from one try to the next. */
class Download {
  /** @type {Bytes[]} */
  chunks = [];
  length = 0;

  /** The chunks are the host's bytes. They are not if the host has had the browser unpack them. */
  resumable = false;

  /** The most that has ever arrived. */
  most = 0;

  /** @type {RequestCache} */
  cache = "default";

  /**
   * @param {string} path
   * @param {(share: number) => void} advanced  is called when it has come further than ever
   * @param {number} size  of the file
   * @param {number} unpackedSize  at most
   */
  constructor(path, advanced, size, unpackedSize) {
    this.path = path;
    this.advanced = advanced;
    this.size = size;
    this.unpackedSize = unpackedSize;
  }

  /**
   * Tries once to get the rest of the file.
   * @returns {Promise<Bytes>} all of it, unpacked
   */
  async finish() {
    const stop = new AbortController();
    let watchdog = setTimeout(() => stop.abort(), stallLimit);
    try {
      const headers = this.resumable && isGzip(this.chunks) && this.length < this.size ? { Range: `bytes=${this.length}-` } : undefined;
      const response = await fetch(folder + this.path, { signal: stop.signal, cache: this.cache, headers });
      if (!response.ok || !response.body) {
        this.resumable &&= response.status !== 416;
        throw new WrongAnswer(`The server answered ${response.status}.`);
      }
      if (response.status !== 206) {
        this.chunks = [];
        this.length = 0;
        this.resumable = !response.headers.has("Content-Encoding");
      }
      const reader = response.body.getReader();
      for (let chunk; (chunk = (await reader.read()).value) && this.length <= this.size + this.unpackedSize;) {
        clearTimeout(watchdog);
        watchdog = setTimeout(() => stop.abort(), stallLimit);
        this.add(chunk);
      }
    } finally {
      clearTimeout(watchdog);
      stop.abort();
      this.cache = "reload"; // a cache may have stored what failed
    }
    const chunks = this.chunks.splice(0);
    const stream = new ReadableStream({
      start(output) {
        chunks.forEach((chunk) => output.enqueue(chunk));
        output.close();
      },
    });
    const unpacked = new Response(isGzip(chunks) ? stream.pipeThrough(new DecompressionStream("gzip")) : stream);
    return new Uint8Array(await unpacked.arrayBuffer().catch(() => new ArrayBuffer(0))); // nothing does not verify
  }

  /** @param {Bytes} chunk */
  add(chunk) {
    this.chunks.push(chunk);
    this.length += chunk.length;
    if (this.length > this.most) {
      this.most = this.length;
      this.advanced(Math.min(this.length / (isGzip(this.chunks) ? this.size : this.unpackedSize), 1));
    }
  }
}

/**
 * Waits that long, or until the system says that the network is back.
 * @param {number} milliseconds
 * @returns {Promise<void>}
 */
function pause(milliseconds) {
  return new Promise((resolve) => {
    setTimeout(resolve, milliseconds);
    addEventListener("online", () => resolve(), { once: true });
  });
}
