// Starts the game. The page holds this script and its neighbours in one function, whose
// argument is `settings`.

/**
 * @typedef {object} Settings
 * @property {string} build  names this page with all its files
 * @property {string} program  the name of the .wasm file
 * @property {number} size  of the program, uncompressed
 * @property {string[]} files  the page's own pictures, styles and so on
 * @property {Early} [early]
 */

const loading = document.getElementById("satchel-loading");
const status = document.getElementById("satchel-status");
const progress = /** @type {HTMLProgressElement | null} */ (document.getElementById("satchel-progress"));

/**
 * @param {"loading" | "retrying" | "failed"} state
 * @param {string} text
 */
function show(state, text) {
  loading?.setAttribute("data-state", state);
  status?.replaceChildren(text);
}

/** @param {number} received */
function showProgress(received) {
  progress?.setAttribute("value", String(received / settings.size));
  show("loading", `Loading… ${Math.floor((100 * received) / settings.size)}%`);
}

async function start() {
  if (!globalThis.WebAssembly?.compileStreaming) {
    throw new Error("this browser has no WebAssembly, or has it turned off");
  }
  showProgress(0);
  // The program is requested first, or over HTTP/1.1 it would wait for a connection behind the core assets.
  const compiling = compileProgram(await savedProgram(), () => early?.dropUnfinished());
  const early = settings.early && fetchEarly(settings.early);
  const { module, saving } = await compiling;
  const go = new Go();
  go.exit = (/** @type {number} */ code) => {
    if (code !== 0) {
      fail("The game has stopped. The browser's console says why.");
    }
  };
  const instance = await WebAssembly.instantiate(module, go.importObject);
  loading?.remove();
  early?.handOver();
  globalThis.satchelIndex = settings.early?.index; // the loader never runs on an older one
  const running = go.run(instance);
  saving.then(savePage).catch((error) => {
    console.warn(`The game was not saved for offline play, which needs HTTPS and storage: ${error}`);
  });
  await running;
}

/** @param {string} text */
function fail(text) {
  show("failed", text);
  progress?.remove();
  document.body.append(loading ?? text);
}

start().catch((error) => {
  console.error(error);
  fail(`The game cannot run: ${error.message}`);
});
