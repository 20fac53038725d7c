// @ts-check
// Makes bitmaps for the page. Its first message says whether it can.

/** @typedef {{id: number, parts: Uint8Array<ArrayBuffer>[], options: ImageBitmapOptions}} Job */

addEventListener("message", async (/** @type {MessageEvent<Job>} */ { data: { id, parts, options } }) => {
  try {
    const bitmap = await createImageBitmap(new Blob(parts), options);
    postMessage({ id, bitmap }, { transfer: [bitmap] });
  } catch (error) {
    postMessage({ id, error: String(error) });
  }
});

postMessage(typeof createImageBitmap === "function");
