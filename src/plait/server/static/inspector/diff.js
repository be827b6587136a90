// What two lists, or two texts, have in common and where they differ.
import { el } from "../dom.js";

const MOST_CELLS = 2_000_000; // past this, the whole of the middle counts as changed
const CONTEXT = 80; // characters that are kept on each side of a change

/** Runs of {kind, items}, where kind is "same", "removed" or "added". Items are compared with ===. */
export function diff(before, after) {
  let start = 0, end = 0;
  const shorter = Math.min(before.length, after.length);
  while (start < shorter && before[start] === after[start]) start++;
  while (end < shorter - start && before.at(-1 - end) === after.at(-1 - end)) end++;
  const old = before.slice(start, before.length - end), fresh = after.slice(start, after.length - end);

  const runs = [];
  function add(kind, items) {
    if (!items.length) return;
    if (runs.at(-1)?.kind === kind) runs.at(-1).items.push(...items);
    else runs.push({ kind, items });
  }
  add("same", before.slice(0, start));
  let i = 0, j = 0;
  if (old.length * fresh.length <= MOST_CELLS) {
    const common = commonLengths(old, fresh);
    while (i < old.length && j < fresh.length) {
      if (old[i] === fresh[j]) {
        add("same", [old[i++]]);
        j++;
      } else if (common[i + 1][j] >= common[i][j + 1]) add("removed", [old[i++]]);
      else add("added", [fresh[j++]]);
    }
  }
  add("removed", old.slice(i));
  add("added", fresh.slice(j));
  add("same", before.slice(before.length - end));
  return runs;
}

/** At [i][j], the length of the longest subsequence that `one` from i and `other` from j share. */
function commonLengths(one, other) {
  const table = Array.from({ length: one.length + 1 }, () => new Uint32Array(other.length + 1));
  for (let i = one.length - 1; i >= 0; i--) {
    for (let j = other.length - 1; j >= 0; j--) {
      table[i][j] = one[i] === other[j] ? table[i + 1][j + 1] + 1 : Math.max(table[i + 1][j], table[i][j + 1]);
    }
  }
  return table;
}

export function drawTextDiff(before, after) {
  const words = (text) => text.match(/\s+|[\p{L}\p{N}_]+|./gsu) ?? [];
  return el("p", { class: "text" }, diff(words(before), words(after)).map(({ kind, items }) => {
    const text = items.join("");
    if (kind !== "same") return el(kind === "added" ? "ins" : "del", {}, text);
    return text.length > 3 * CONTEXT ? `${text.slice(0, CONTEXT)} … ${text.slice(-CONTEXT)}` : text;
  }));
}
