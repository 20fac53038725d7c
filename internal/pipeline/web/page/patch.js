// Applies a patch. The Go package bytediff makes it, and describes its format.

/**
 * Gives something else, or throws, if the patch is damaged or not for that program.
 * @param {Bytes} old
 * @param {Bytes} patch
 * @param {number} size  of the result
 * @returns {Bytes}
 */
function applyPatch(old, patch, size) {
  let at = 0;
  function number() {
    let value = 0;
    for (let scale = 1; ; scale *= 128) {
      value += (patch[at] & 127) * scale;
      if (!(patch[at++] & 128)) {
        return value;
      }
    }
  }

  const stepsSize = number();
  const steps = at;
  at += stepsSize;
  const insertionsSize = number();
  let insertion = at;
  const corrections = at + insertionsSize;

  const target = new Uint8Array(size);
  at = steps;
  for (let from = 0, to = 0; at < Math.min(steps + stepsSize, patch.length);) {
    const [copied, inserted, jump] = [number(), number(), number()];
    target.set(old.subarray(from, from + copied), to);
    target.set(patch.subarray(insertion, (insertion += inserted)), to + copied);
    to += copied + inserted;
    from += copied + (jump % 2 ? -(jump + 1) / 2 : jump / 2);
  }
  at = corrections;
  for (let to = 0; at < patch.length;) {
    to += number();
    target[to] += patch[at++];
  }
  return target;
}
