// Starts the game. The page holds this script and its neighbours in one function, whose
// argument is `settings`.

/**
 * @typedef {object} Settings
 * @property {string} build  names this page with all its files
 * @property {string} id  tells the game from others on the origin
 * @property {string} package  the game's import path
 * @property {Outline} program
 * @property {number} pieceSize  unpacked, of all but the last
 * @property {{sha256: string, size: number}[]} pieces  with the sizes of their files
 * @property {Patch[]} [patches]
 * @property {boolean} webGL  the program may use WebGL 2
 * @property {string[]} files  the page's own pictures, styles and so on
 * @property {Early} [early]
 */

/** @typedef {{name: string, size: number}} Outline */
/** @typedef {{from: Outline, path: string, size: number}} Patch */
/** @typedef {() => {bytes: number, busy: boolean}} LoaderProgress */

/** How long after the first frame the page saves itself, in milliseconds. Until then the game needs the processor. */
const saveAfter = 2000;

/** A page's first context takes far longer to make than the next, and during the download there is time. */
function wakeGraphics() {
  document.createElement("canvas").getContext("webgl2");
}

async function start() {
  if (!globalThis.WebAssembly?.compileStreaming || !globalThis.DecompressionStream) {
    throw new Error("this browser is too old, or has WebAssembly turned off");
  }
  showProgress(0);
  await findFolder();
  /** @type {ReturnType<typeof fetchEarly> | undefined} */
  let early = undefined;
  const { compiling, almost } = await requestProgram(() => early?.dropUnfinished());
  const listing = attemptAsync(() => indexedDB.databases());
  const others = await otherBuilds();
  early = settings.early && fetchEarly(settings.early, knownHome() !== undefined || others.length > 0, almost);
  if (settings.webGL) {
    attempt(wakeGraphics);
  }

  const { module, saving } = await compiling;
  const go = new Go();
  const instance = await WebAssembly.instantiate(module, go.importObject);
  const databases = (await listing)?.map((database) => database.name);
  rememberHome();
  early?.handOver();
  // A build that fails before its first frame does not replace the saved one.
  const { watch, exit } = awaitFirstFrame(() => early?.awaitsHead(), (drawn) => {
    Reflect.deleteProperty(satchelPage, "watch");
    Promise.all([saving, drawn && pause(saveAfter)]).then(savePage).catch((error) => {
      console.warn(`The game was not saved for offline play, which needs HTTPS and storage: ${error}`);
    });
  });
  // The Go package page explains these.
  const satchelPage = {
    index: settings.early?.index, published: settings.early?.published, program: settings.program.name,
    home: home(), folder, earlierFolders: others.map((build) => build.folder), databases, watch,
  };
  Object.assign(globalThis, { satchelPage });
  go.exit = exit;
  await go.run(instance);
}

start().catch((error) => {
  console.error(error);
  fail(`The game cannot run: ${error.message}`);
});
