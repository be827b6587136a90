// The page's address says what is open, so that it can be reloaded, shared, and gone back to.

export function addressOf({ graph, thread, branch, compared }) {
  const given = Object.entries({ graph, thread, branch, compared }).filter(([, value]) => value);
  return `#${new URLSearchParams(given)}`;
}

export function readAddress() {
  const wanted = new URLSearchParams(location.hash.slice(1));
  const number = (name) => (/^[1-9]\d{0,8}$/.test(wanted.get(name)) ? Number(wanted.get(name)) : null);
  return { graph: wanted.get("graph"), thread: wanted.get("thread") || null, branch: number("branch"), compared: number("compared") };
}
