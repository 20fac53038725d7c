// Gets the program, piece by piece: from storage, by patching a saved one, or from the host.
// Each piece is verified, whichever way it came, and compiled while the next ones arrive.

/** How many pieces are on their way at once. That keeps the link busy, and they still end in order. */
const piecesAtOnce = 3;

/** After how long without progress a saved build starts in place of this one, in milliseconds. */
const savedBuildAfter = 6000;

/** @typedef {{module: WebAssembly.Module, saving: Promise<unknown>}} Program */

/**
 * @param {() => void} interrupted  is called after each failure that may pass
 * @returns {Promise<{compiling: Promise<Program>, almost: Promise<unknown>}>} once the first requests are made; almost is for all but the last piece
 */
async function requestProgram(interrupted) {
  const { program, pieces } = settings;
  const saved = await countSaved(program);
  let impatience = 0;
  const heard = () => {
    clearTimeout(impatience);
    impatience = setTimeout(() => attemptAsync(startSavedBuild), savedBuildAfter);
  };
  /** @type {Promise<Bytes | undefined> | undefined} */
  let patched;
  if (saved !== pieces.length) {
    heard();
    attemptAsync(async () => dropOtherPrograms(await otherBuilds())); // such as one whose download never ended
    const usable = await Promise.all((settings.patches ?? []).map(async (patch) => (await isSaved(patch.from)) && patch));
    const patch = usable.find((found) => found !== false);
    patched = patch && patchSaved(patch, (share) => (heard(), showProgress(share)));
  }
  const cache = attemptAsync(() => caches.open(programCache(program)));
  /** @type {Promise<unknown>[]} */
  const saving = [];
  const shares = pieces.map(() => 0);

  /** @param {number} number */
  async function getPiece(number) {
    const own = saved ? await savedPiece(program, number) : undefined;
    if (own && (await isPiece(number, own))) {
      shares[number] = 1;
      return own;
    }
    if (own) {
      await attemptAsync(async () => (await cache)?.delete(pieceKey(number)));
    }
    const made = patched && (await patched)?.subarray(number * settings.pieceSize, (number + 1) * settings.pieceSize);
    const bytes = made && (await isPiece(number, made)) ? made : await downloadPiece(number, interrupted, (share) => {
      heard();
      shares[number] = share;
      showProgress(shares.reduce((sum, each) => sum + each) / shares.length);
    });
    shares[number] = 1;
    const put = cache.then((open) => open?.put(pieceKey(number), new Response(bytes)));
    put.catch(() => {}); // reported once the game has started
    saving.push(put);
    return bytes;
  }

  /** @type {Promise<Bytes>[]} */
  const arriving = [];
  for (const number of pieces.keys()) {
    arriving.push(number < piecesAtOnce ? getPiece(number) : arriving[number - piecesAtOnce].then(() => getPiece(number)));
  }
  const almost = Promise.all(arriving.slice(0, -1)).then(() => {});
  const stream = new ReadableStream({
    async pull(output) {
      const next = await arriving.shift();
      if (next) {
        output.enqueue(next);
      } else {
        clearTimeout(impatience);
        output.close();
      }
    },
  });
  const compiling = WebAssembly.compileStreaming(new Response(stream, { headers: { "Content-Type": "application/wasm" } }));
  return { almost, compiling: compiling.then((module) => ({ module, saving: Promise.all(saving) })) };
}

/**
 * A page over plain HTTP cannot hash. It has no patches and saves nothing, and gzip has its own checksum.
 * @param {number} number
 * @param {Bytes} bytes
 * @returns {Promise<boolean>}
 */
async function isPiece(number, bytes) {
  if (!crypto.subtle) {
    return bytes.length === sizeOfPiece(number);
  }
  const digest = new Uint8Array(await crypto.subtle.digest("SHA-256", bytes));
  return Array.from(digest, (byte) => byte.toString(16).padStart(2, "0")).join("") === settings.pieces[number].sha256;
}

/** @param {number} number */
const sizeOfPiece = (number) => Math.min(settings.pieceSize, settings.program.size - number * settings.pieceSize);

/**
 * @param {Patch} patch
 * @param {(share: number) => void} advanced
 * @returns {Promise<Bytes | undefined>} what it makes of the saved program, unless it cannot be had
 */
async function patchSaved({ from, path, size }, advanced) {
  const reading = Promise.all(Array.from({ length: pieceCount(from) }, (_, number) => savedPiece(from, number)));
  const download = new Download(path, advanced, size, settings.program.size);
  for (let failures = 0; failures < 2;) {
    const before = download.most;
    try {
      const patch = await download.finish();
      const old = new Uint8Array(from.size);
      const pieces = await reading;
      return attempt(() => {
        pieces.forEach((piece, number) => old.set(piece ?? [], number * settings.pieceSize));
        return applyPatch(old, patch, settings.program.size);
      });
    } catch {
      if (download.most === before && ++failures < 2) {
        await pause(1000);
      }
    }
  }
  return undefined;
}

/**
 * Tries for as long as the network or the host fails.
 * @param {number} number
 * @param {() => void} interrupted
 * @param {(share: number) => void} advanced
 * @returns {Promise<Bytes>}
 */
async function downloadPiece(number, interrupted, advanced) {
  const download = new Download(`${settings.program.name}.${number}.gz`, advanced, settings.pieces[number].size, sizeOfPiece(number));
  for (let failures = 0; ;) {
    const before = download.most;
    try {
      const bytes = await download.finish();
      if (await isPiece(number, bytes)) {
        return bytes;
      }
      throw new WrongAnswer("The server sent something other than the game.");
    } catch (error) {
      if (download.most > before) {
        failures = 0;
        continue;
      }
      interrupted();
      show("retrying", `${error instanceof WrongAnswer ? error.message : "The connection was lost."} Trying again…`);
      if (error instanceof WrongAnswer) {
        attemptAsync(reloadIfReplaced); // some hosts answer for a missing file with a page
      }
      await pause(Math.min(1000 * 2 ** failures++, 8000));
    }
  }
}

/**
 * A cache may have given a page whose program an update has since removed from the host.
 * @returns {Promise<void>}
 */
async function reloadIfReplaced() {
  const page = await (await fetch(location.href, { cache: "reload" })).text();
  const program = /"program":\{"name":"(game-[0-9a-f]{16}\.wasm)"/.exec(page)?.[1];
  if (program && program !== settings.program.name) {
    location.reload();
  }
}
