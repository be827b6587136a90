// Chat messages, in any provider's shape of content.
import { el } from "../dom.js";
import { inline, isRecord, pretty } from "./json.js";
import { counted, fold } from "./widgets.js";

const ROLES = {
  human: "user", user: "user", ai: "assistant", assistant: "assistant", AIMessageChunk: "assistant",
  tool: "tool", function: "tool", system: "system", developer: "system", chat: "chat", remove: "removed",
};
const THOUGHTS = ["thinking", "reasoning", "redacted_thinking", "reasoning_content"];
const CALLS = ["tool_use", "tool_call", "function_call", "tool_call_chunk", "input_json_delta"]; // also in `tool_calls`
const REMOVE_ALL = "__remove_all__";
const LONG = 1200, PREVIEW = 300, MANY = 12;

export const isMessage = (value) => isRecord(value) && "content" in value && Object.hasOwn(ROLES, value.type ?? value.role);

export const isMessageList = (value) => Array.isArray(value) && value.length > 0 && value.every(isMessage);

export const roleOf = (message) => (message.type === "chat" ? message.role : ROLES[message.type ?? message.role]);

export const callsOf = (message) => (Array.isArray(message.tool_calls) ? message.tool_calls.filter(isRecord) : []);

function thoughtOf(block) {
  const summary = Array.isArray(block.summary) ? block.summary.map((part) => part?.text ?? "").join("\n") : "";
  const texts = [block.thinking, block.reasoning, block.reasoning_content?.text, block.text, summary];
  return texts.find((text) => typeof text === "string" && text) ?? "";
}

/** A message's content as {kind, text} in order, where kind is "text", "reasoning" or the type of another block. */
export function partsOf({ content, additional_kwargs: extras }) {
  const parts = [];
  if (typeof extras?.reasoning_content === "string") parts.push({ kind: "reasoning", text: extras.reasoning_content });
  if (isRecord(extras?.reasoning)) parts.push({ kind: "reasoning", text: thoughtOf(extras.reasoning) });
  for (const block of [content ?? []].flat()) {
    if (typeof block === "string") parts.push({ kind: "text", text: block });
    else if (typeof block?.text === "string" && !THOUGHTS.includes(block.type)) parts.push({ kind: "text", text: block.text });
    else if (THOUGHTS.includes(block?.type)) parts.push({ kind: "reasoning", text: thoughtOf(block) });
    else if (!CALLS.includes(block?.type)) parts.push({ kind: block?.type ?? "data", text: pretty(block), block });
  }
  return parts.filter(({ kind, text }) => text || kind !== "text");
}

export function drawText(text, key) {
  if (text.length <= LONG) return el("p", { class: "text" }, text);
  const summary = [el("span", { class: "preview" }, `${text.slice(0, PREVIEW)}… `), el("span", { class: "muted" }, counted(text.length, "character"))];
  return fold(key, summary, () => el("p", { class: "text" }, text));
}

/** Only one that the message itself holds: fetching an address would tell its host who is looking. */
function pictureOf(block) {
  const data = block?.base64 ?? block?.source?.data, type = block?.mime_type ?? block?.source?.media_type;
  const address = data ? `data:${type};base64,${data}` : (block?.image_url?.url ?? block?.url);
  return typeof address === "string" && address.startsWith("data:image/") && el("img", { src: address, alt: "A picture in the message" });
}

function drawPart({ kind, text, block }, key) {
  if (kind === "text") return drawText(text, key);
  if (kind !== "reasoning") return pictureOf(block) || fold(key, el("span", { class: "muted" }, `${kind} block`), () => el("pre", {}, text));
  if (!text) return el("p", { class: "reasoning" }, "Reasoning, which the provider has withheld");
  const summary = [el("b", {}, "Reasoning "), el("span", { class: "preview" }, text.length > 80 ? `${text.slice(0, 80)}…` : text)];
  return fold(key, summary, () => el("p", { class: "text" }, text), { kind: "reasoning" });
}

export function drawCall(call, key) {
  const args = call.function?.arguments ?? inline(call.args), name = el("b", {}, call.name ?? call.function?.name ?? "");
  if (args.length <= PREVIEW) return el("code", { class: "call" }, name, `(${args})`);
  return fold(key, el("code", {}, name, el("span", { class: "preview" }, `(${args.slice(0, 80)}…)`)), () => el("pre", {}, pretty(call.args ?? args)));
}

/** `past` knows the messages that came before, if this one is in a timeline. */
export function drawMessage(message, key, past) {
  if (message.type === "remove") {
    const text = message.id === REMOVE_ALL ? "The history is cleared, and starts again from here." : (past?.gist(message.id) ?? message.id);
    return el("div", { class: "message" }, el("span", { class: "badge warn" }, "removed"), el("p", { class: "muted text" }, text));
  }
  const role = roleOf(message), name = message.name ?? past?.toolNames.get(message.tool_call_id);
  const isSummary = message.additional_kwargs?.lc_source === "summarization";
  const garbled = Array.isArray(message.invalid_tool_calls) ? message.invalid_tool_calls : [];
  const body = [
    ...partsOf(message).map((part, place) => drawPart(part, `${key}/${place}`)),
    ...callsOf(message).map((call, place) => drawCall(call, `${key}/call ${place}`)),
    ...garbled.map((call) => el("code", { class: "call bad" }, `${call?.name}(${call?.args}) could not be read`)),
  ];
  return el("div", { class: `message ${ROLES[role] ?? ""}` },
    el("span", { class: message.status === "error" ? "badge bad" : "badge" }, isSummary ? "summary" : message.status === "error" ? "error" : role),
    el("div", {}, typeof name === "string" && el("code", { class: "speaker" }, name), body.length ? body : el("p", { class: "muted" }, "No content")));
}

/** Runs of messages that an earlier step wrote just so are folded, as is the start of a long list. */
export function drawMessages(messages, key, past) {
  const isFolded = (message, place) => past?.isOld(message) || (place < messages.length - MANY && message.type !== "remove");
  const runs = [];
  messages.forEach((message, place) => {
    const folded = Boolean(isFolded(message, place));
    if (runs.at(-1)?.folded !== folded) runs.push({ folded, places: [] });
    runs.at(-1).places.push(place);
  });
  return el("div", { class: "messages" }, runs.map(({ folded, places }) => {
    const draw = () => places.map((place) => drawMessage(messages[place], `${key}/${place}`, past));
    if (!folded) return draw();
    const noun = places.every((place) => past?.isOld(messages[place])) ? "unchanged message" : "earlier message";
    return fold(`${key}/from ${places[0]}`, el("span", { class: "muted" }, counted(places.length, noun)), draw, { kind: "run" });
  }));
}
