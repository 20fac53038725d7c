// Downloads and compiles the program, and tries again for as long as the network fails.

/** How long a download may stay silent, in milliseconds. */
const stallLimit = 15_000;

/** A failure of the network or the host, which may pass. */
class Interruption extends Error {}

/** @typedef {{module: WebAssembly.Module, saving: Promise<void>}} Program */

/**
 * @param {Response | undefined} saved  the program, if an earlier visit has saved it
 * @param {() => void} interrupted  is called after each failure that may pass
 * @returns {Promise<Program>}
 */
async function compileProgram(saved, interrupted) {
  for (let failures = 0; ; failures++) {
    try {
      // A cache may have stored what failed.
      return await (failures === 0 ? downloadProgram(saved, "default") : downloadProgram(undefined, "reload"));
    } catch (error) {
      if (!(error instanceof Interruption)) {
        throw error;
      }
      interrupted();
      show("retrying", `${error.message} Trying again…`);
      await pause(Math.min(1000 * 2 ** failures, 8000));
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

/**
 * Compiles the program while it arrives.
 * @param {Response | undefined} saved
 * @param {RequestCache} cache
 * @returns {Promise<Program>}
 */
async function downloadProgram(saved, cache) {
  const download = new AbortController();
  let watchdog = 0;
  const heard = () => {
    clearTimeout(watchdog);
    watchdog = setTimeout(() => download.abort(), stallLimit);
  };
  let received = 0;
  try {
    heard();
    const response = saved ?? (await fetch(programURL, { signal: download.signal, cache }));
    if (!response.ok) {
      await reloadIfReplaced();
      throw new Interruption(`The server answered ${response.status}.`);
    }
    const saving = saveProgram(response.clone(), !saved);
    saving.catch(() => {}); // reported once the game has started
    // A new Response also gives the program the type that compiling needs and not every host sends.
    const counted = response.body.pipeThrough(new TransformStream({
      transform(chunk, next) {
        heard();
        received += chunk.length;
        showProgress(Math.min(received, settings.size));
        next.enqueue(chunk);
      },
    }));
    const module = await WebAssembly.compileStreaming(new Response(counted, { headers: { "Content-Type": "application/wasm" } }));
    return { module, saving };
  } catch (error) {
    download.abort();
    const refused = error instanceof WebAssembly.CompileError;
    if (error instanceof Interruption || received === settings.size || (refused && !(await canCompile()))) {
      throw error;
    }
    if (refused) {
      await reloadIfReplaced(); // some hosts answer for a missing file with a page
    }
    throw new Interruption(refused ? "The server sent something other than the game." : "The connection was lost.");
  } finally {
    clearTimeout(watchdog);
  }
}

/**
 * Reports whether the page may compile at all. A Content-Security-Policy can forbid it.
 * @returns {Promise<boolean>}
 */
function canCompile() {
  const emptyProgram = Uint8Array.of(0, 0x61, 0x73, 0x6d, 1, 0, 0, 0);
  return WebAssembly.compile(emptyProgram).then(() => true, () => false);
}

/**
 * A cache may have given a page whose program an update has since removed from the host.
 * @returns {Promise<void>}
 */
async function reloadIfReplaced() {
  const page = await (await fetch(location.href, { cache: "reload" })).text();
  if (/game-[0-9a-f]{16}\.wasm/.test(page) && !page.includes(settings.program)) {
    location.reload();
  }
}
