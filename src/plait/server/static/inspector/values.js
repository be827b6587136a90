// Any value of a state. Messages are shown as messages, however deep they lie.
import { el } from "../dom.js";
import { inline, isRecord, pretty } from "./json.js";
import { drawCall, drawMessage, drawMessages, drawText, isMessage, isMessageList } from "./messages.js";
import { counted, fold } from "./widgets.js";

const SHORT = 160, DEEPEST = 4;

export const fieldName = (name) => (name === "__root__" ? "value" : name);

export const isToolCalls = (value) => Array.isArray(value) && value.length > 0 && value.every((item) => item?.type === "tool_call");

function holdsMessages(value, depth = 0) {
  if (isMessage(value)) return true;
  const isContainer = Array.isArray(value) || isRecord(value);
  return isContainer && depth < DEEPEST && Object.values(value).some((item) => holdsMessages(item, depth + 1));
}

/** `key` names the value's place, so that its folds are remembered. */
export function drawValue(value, key, past) {
  if (isMessage(value)) return drawMessage(value, key, past);
  if (isMessageList(value)) return drawMessages(value, key, past);
  if (isToolCalls(value)) return value.map((call, place) => drawCall(call, `${key}/${place}`));
  if (holdsMessages(value)) return drawFields(Object.entries(value), key, past);
  if (typeof value === "string" && value.trim()) {
    const looksLikeAnotherType = /^(-?[\d.]+|true|false|null)$/.test(value);
    if (!looksLikeAnotherType) return drawText(value, key);
  }
  const json = inline(value);
  if (json.length <= SHORT) return el("pre", {}, json);
  const size = Array.isArray(value) ? counted(value.length, "item") : counted(Object.keys(value).length, "field");
  const summary = [el("code", { class: "preview" }, `${json.slice(0, SHORT / 2)}… `), el("span", { class: "muted" }, size)];
  return fold(key, summary, () => el("pre", {}, pretty(value)));
}

/** Each entry is [name, value], and may have a remark as a third item. */
export function drawFields(entries, key, past) {
  return el("dl", { class: "fields" }, entries.map(([name, value, remark], place) => {
    const isRepeat = entries.findIndex(([other]) => other === name) < place;
    const isWide = holdsMessages(value);
    const speaksForItself = isWide && name === "messages" && entries.length === 1 && !remark;
    return [
      el("dt", { class: `mono ${isWide ? "wide" : ""} ${speaksForItself ? "offscreen" : ""}` }, fieldName(name), remark && el("span", { class: "badge warn" }, remark)),
      el("dd", { class: isWide && "wide" }, drawValue(value, `${key}/${name}${isRepeat ? place : ""}`, past)),
    ];
  }));
}
