// Applies a patch. The Go package bytediff makes it, and describes its format.

/**
 * Gives something else, or throws, if the patch is damaged or not for that program.
 * @param {Bytes} old  which it changes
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

  const signed = (n = number()) => (n % 2 ? -(n + 1) / 2 : n / 2);

  const moves = [];
  const movesSize = number();
  for (let from = 0, end = Math.min(at + movesSize, patch.length); at < end;) {
    moves.push({ from: (from += number()), distance: signed() });
  }
  moveAddresses(old, moves);

  const stepsSize = number();
  const steps = at;
  at += stepsSize;
  const insertionsSize = number();
  let insertion = at;
  const corrections = at + insertionsSize;

  const target = new Uint8Array(size);
  at = steps;
  for (let from = 0, to = 0; at < Math.min(steps + stepsSize, patch.length);) {
    const [copied, inserted, jump] = [number(), number(), signed()];
    target.set(old.subarray(from, from + copied), to);
    target.set(patch.subarray(insertion, (insertion += inserted)), to + copied);
    to += copied + inserted;
    from += copied + jump;
  }
  at = corrections;
  for (let to = 0; at < patch.length;) {
    to += number();
    target[to] += patch[at++];
  }
  return target;
}

/**
 * This is the function moved of bytediff.
 * @param {Bytes} b
 * @param {{from: number, distance: number}[]} moves
 */
function moveAddresses(b, moves) {
  /**
   * @param {number} at
   * @param {number} digits
   * @param {number} base
   */
  function move(at, digits, base) {
    let address = 0;
    for (let i = digits - 1; i >= 0; i--) {
      address = address * base + (b[at + i] & (base - 1));
    }
    let low = 0;
    for (let high = moves.length; low < high;) {
      const middle = (low + high) >> 1;
      if (moves[middle].from > address) {
        high = middle;
      } else {
        low = middle + 1;
      }
    }
    address += low && moves[low - 1].distance;
    for (let i = at; i < at + digits; i++, address = Math.floor(address / base)) {
      b[i] = (b[i] & -base) | (address & (base - 1));
    }
  }

  for (let i = 0; i + 8 <= b.length; i++) {
    if (b[i] === 0x42 && b[i + 1] & b[i + 2] & 0x80) {
      const digits = b[i + 3] < 0x80 ? 3 : b[i + 4] < 0x80 ? 4 : 5;
      move(i + 1, digits, 128);
      i += digits;
    } else if (b[i + 2] && !(b[i + 3] | b[i + 4] | b[i + 5] | b[i + 6] | b[i + 7])) {
      move(i, 3, 256);
      i += 7;
    }
  }
}
