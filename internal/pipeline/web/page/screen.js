// Shows the loading screen, from the first byte until the game's first frame.

const loading = document.getElementById("satchel-loading");
const statusLine = document.getElementById("satchel-status");
const progress = /** @type {HTMLProgressElement | null} */ (document.getElementById("satchel-progress"));

/** How often the content's progress is shown, in milliseconds. */
const progressInterval = 100;

/** After how many of those intervals with nothing to download a program that has no canvas, or a blank one, counts as started. */
const quietIntervals = 5;

/**
 * @param {"loading" | "retrying" | "failed"} state
 * @param {string} text
 */
function show(state, text) {
  loading?.setAttribute("data-state", state);
  statusLine?.replaceChildren(text);
}

/** @param {number} share  of the program, from 0 to 1 */
function showProgress(share) {
  progress?.setAttribute("value", String(share));
  show("loading", `Loading… ${Math.floor(100 * share)}%`);
}

/** @param {number} bytes */
function showContentProgress(bytes) {
  if (settings.early?.size) {
    progress?.setAttribute("value", String(Math.min(bytes / settings.early.size, 1)));
  } else {
    progress?.removeAttribute("value");
  }
  show("loading", `Loading the game's content… ${(bytes / 1e6).toFixed(1)} MB`);
}

/** @param {string} text */
function fail(text) {
  show("failed", text);
  progress?.remove();
  document.body.append(loading ?? text);
}

/**
 * Keeps the loading screen up until a program that is about to start has drawn.
 * @param {() => boolean | undefined} awaitsHead  the host has yet to name the index
 * @param {(drawn: boolean) => void} started  is called then, or when a program that does not draw has loaded or ended
 * @returns {{watch: (loader: LoaderProgress) => void, exit: (code: number) => void}}
 */
function awaitFirstFrame(awaitsHead, started) {
  const ownCanvases = [...document.querySelectorAll("canvas")];
  /** @type {LoaderProgress[]} */
  const loaders = [];
  let lacksWebGL = false;
  let drewBlank = false;
  let ended = false;
  let quiet = 0;
  let shownBytes = 0;

  const timer = setInterval(() => {
    const states = loaders.map((loader) => loader());
    const bytes = states.reduce((sum, state) => sum + state.bytes, 0);
    quiet = bytes > shownBytes || states.some((state) => state.busy) || (drewBlank && awaitsHead()) ? 0 : quiet + 1;
    if (bytes > shownBytes) {
      showContentProgress((shownBytes = bytes));
    }
    if (quiet >= quietIntervals && (drewBlank || [...document.querySelectorAll("canvas")].every((canvas) => ownCanvases.includes(canvas)))) {
      finish(drewBlank);
    }
  }, progressInterval);

  const unwatch = watchCanvases((blank) => {
    if (!blank) {
      finish(true);
    } else if (!drewBlank) {
      drewBlank = true;
      quiet = 0;
    }
  }, () => {
    lacksWebGL = true;
    clearInterval(timer);
    fail("This game needs WebGL 2, which this browser lacks or has turned off. Turn on hardware acceleration in its settings, or try another browser.");
  });

  function end() {
    ended = true;
    clearInterval(timer);
    unwatch();
  }

  /** @param {boolean} drawn */
  function finish(drawn) {
    if (!ended) {
      end();
      lacksWebGL = false; // it has found another way to draw
      loading?.remove();
      started(drawn);
    }
  }

  show("loading", "Starting…");
  return {
    watch: (loader) => void loaders.push(loader),
    exit(code) {
      if (lacksWebGL) {
        end();
      } else if (code === 0) {
        finish(false);
      } else {
        end();
        fail("The game has stopped. The browser's console says why.");
      }
    },
  };
}

/**
 * An engine draws its frames even while the game puts nothing into them.
 * @param {WebGL2RenderingContext} gl
 * @returns {boolean} all of the screen is black, or all is transparent
 */
function isBlank(gl) {
  const bytes = new Uint8Array(4 * gl.drawingBufferWidth * gl.drawingBufferHeight);
  gl.readPixels(0, 0, gl.drawingBufferWidth, gl.drawingBufferHeight, gl.RGBA, gl.UNSIGNED_BYTE, bytes);
  const pixels = new Uint32Array(bytes.buffer);
  let same = 0;
  while (same < pixels.length && pixels[same] === pixels[0]) {
    same++;
  }
  return same === pixels.length && !(bytes[0] | bytes[1] | bytes[2]);
}

/**
 * Reports each drawing that reaches the page. That works for any engine, and needs no code in the game.
 * @param {(blank: boolean) => void} drawn
 * @param {() => void} noWebGL
 * @returns {() => void} what stops it
 */
function watchCanvases(drawn, noWebGL) {
  let watching = true;
  /** @type {(() => void)[]} */
  const undo = [];

  /**
   * An engine may keep the method that it has found, so that stays cheap.
   * @param {object} object
   * @param {string} name
   * @param {(result: unknown, first: unknown) => void} after
   */
  function spy(object, name, after) {
    const method = Reflect.get(object, name);
    Reflect.set(object, name, /** @this {object} @param {unknown[]} args */ function (...args) {
      const result = method.apply(this, args);
      if (watching) {
        after(result, args[0]);
      }
      return result;
    });
    undo.unshift(() => Reflect.set(object, name, method));
  }

  spy(HTMLCanvasElement.prototype, "getContext", (result, kind) => {
    const context = /** @type {WebGL2RenderingContext | CanvasRenderingContext2D | null} */ (result);
    if (!context) {
      return void (kind === "webgl2" && noWebGL());
    }
    const isOnScreen = () => /** @type {HTMLCanvasElement} */ (context.canvas).isConnected && !("FRAMEBUFFER_BINDING" in context && context.getParameter(context.FRAMEBUFFER_BINDING));
    for (const name in context) {
      if (/^(draw(Arrays|Elements|Image)|(fill|stroke)(Rect|Text|$)|putImageData|clear$|getCurrentTexture|transferFromImageBitmap)/.test(name)) {
        spy(context, name, () => isOnScreen() && drawn("readPixels" in context && isBlank(context)));
      }
    }
  });
  return () => {
    watching = false;
    undo.splice(0).forEach((step) => step());
  };
}
