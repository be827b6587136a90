// What has been typed, ticked or unfolded. It is kept for this tab, so it outlives a redraw and a reload.

const PREFIX = "plait-draft/";

export const recall = (key) => JSON.parse(sessionStorage.getItem(PREFIX + key)) ?? undefined;

export function remember(key, value) {
  try {
    sessionStorage.setItem(PREFIX + key, JSON.stringify(value));
  } catch {
    sessionStorage.removeItem(PREFIX + key); // the storage is full, and an older draft would be worse than none
  }
}

/** Drop the drafts of a whole form. */
export function forget(key) {
  for (const stored of Object.keys(sessionStorage)) {
    if (stored === PREFIX + key || stored.startsWith(`${PREFIX}${key}/`)) sessionStorage.removeItem(stored);
  }
}

export function remembered(control, key) {
  const property = control.type === "checkbox" ? "checked" : "value";
  control[property] = recall(key) ?? control[property];
  control.addEventListener("input", () => remember(key, control[property]));
  return control;
}

/** A short key for a long value. */
export function fingerprint(value) {
  let hash = 0;
  for (const character of JSON.stringify(value) ?? "") hash = (Math.imul(hash, 31) + character.codePointAt(0)) | 0;
  return (hash >>> 0).toString(36);
}
