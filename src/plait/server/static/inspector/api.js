// Calling the server. Paths are relative, so the page also works where the app is mounted.
import { parse } from "./json.js";
import { askForSecret, credentials, secret } from "./sign-in.js";

export class Refusal extends Error {
  constructor(status, detail) {
    super(typeof detail === "string" ? detail : `The server answered ${status}.`);
    this.status = status;
  }
}

/** With `signsIn`, a 403 is taken for a refused secret too. Elsewhere it is about the one thing asked for. */
async function request(path, { signsIn, headers, ...options }) {
  for (;;) {
    const sent = secret();
    const response = await fetch(path, { ...options, headers: { ...headers, ...credentials() } }).catch((error) => {
      throw error.name === "TypeError" ? new Refusal(0, "The server cannot be reached.") : error;
    });
    if (response.ok) return response;
    const { detail } = await response.json().catch(() => ({}));
    if (response.status !== 401 && !(response.status === 403 && signsIn)) throw new Refusal(response.status, detail);
    if (sent === secret()) await askForSecret(detail);
  }
}

/** A template tag that escapes what is put into a path. */
export const path = (parts, ...values) => String.raw(parts, ...values.map(encodeURIComponent));

export async function get(path, query = {}, options = {}) {
  const given = Object.entries(query).filter(([, value]) => value != null);
  return parse(await (await request(given.length ? `${path}?${new URLSearchParams(given)}` : path, options)).text());
}

export async function post(path, body = {}) {
  const headers = { "Content-Type": "application/json" };
  const text = await (await request(path, { method: "POST", headers, body: JSON.stringify(body) })).text();
  return text ? parse(text) : null;
}

/** Server-sent events as {event, text}. EventSource would do, but it cannot send a secret. */
export async function* events(path, signal) {
  const reader = (await request(path, { signal })).body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const frames = (rest + chunk.value).split("\n\n");
    rest = frames.pop();
    for (const frame of frames) {
      const [, event, text] = frame.match(/^event: ([^\n]*)\ndata: ([^\n]*)/) ?? [];
      if (event) yield { event, text };
    }
  }
}
