// One call to a model: its tokens and time, what each middleware layer did to the request, and what was sent.
import { el } from "../dom.js";
import { diff, drawTextDiff } from "./diff.js";
import { inline, own, pretty, same } from "./json.js";
import { callsOf, drawMessage, drawMessages, partsOf, roleOf } from "./messages.js";
import { drawFields } from "./values.js";
import { counted, duration, fold } from "./widgets.js";

const toolName = (tool) => tool.name ?? tool.function?.name ?? tool.type ?? "tool";

const change = (label, content) => el("div", { class: "labelled" }, el("span", { class: "muted small" }, label), el("div", {}, content));

function textOf(message) {
  const parts = partsOf(message).map(({ kind, text }) => (kind === "text" ? text : `[${kind}]`));
  return [...parts, ...callsOf(message).map((call) => `${call.name}(${inline(call.args)})`)].join("\n");
}

function tokensOf(usage) {
  if (!usage) return "no token count";
  const { cache_read: cached } = usage.input_token_details ?? {}, { reasoning } = usage.output_token_details ?? {};
  const count = (tokens) => tokens.toLocaleString("en");
  return `${count(usage.input_tokens)} in${cached ? ` (${count(cached)} cached)` : ""}, ${count(usage.output_tokens)} out${reasoning ? ` (${count(reasoning)} reasoning)` : ""}`;
}

/** A message that was taken out and one that was put in its place are shown as one edit. */
function messageChanges(before, after, parts, key) {
  const runs = diff(before, after), changes = [];
  runs.forEach(({ kind, items }, place) => {
    if (kind === "same" || (kind === "added" && runs[place - 1]?.kind === "removed")) return;
    const partOf = (digest) => parts[digest];
    const removed = kind === "removed" ? items.map(partOf) : [];
    const addedRun = kind === "added" ? runs[place] : runs[place + 1];
    const added = addedRun?.kind === "added" ? addedRun.items.map(partOf) : [];
    for (const old of [...removed]) {
      const twin = added.find((fresh) => fresh.type === old.type && (fresh.id === old.id || (removed.length === 1 && added.length === 1)));
      if (!twin) continue;
      removed.splice(removed.indexOf(old), 1);
      added.splice(added.indexOf(twin), 1);
      const write = textOf(old) === textOf(twin) ? inline : textOf; // if the text is the same, something like a cache mark is not
      changes.push(change(`${roleOf(old)} message`, drawTextDiff(write(old), write(twin))));
    }
    if (removed.length) changes.push(change("removed", el("div", { class: "removed" }, drawMessages(removed, `${key}/removed ${place}`))));
    if (added.length) changes.push(change("added", el("div", { class: "added" }, drawMessages(added, `${key}/added ${place}`))));
  });
  return changes;
}

function toolChanges(before, after, parts) {
  const byName = (digests) => new Map(digests.map((digest) => [toolName(parts[digest]), parts[digest]]));
  const old = byName(before), fresh = byName(after);
  const only = (these, those, tag) => [...these.keys()].filter((name) => !those.has(name)).map((name) => [el(tag, { class: "mono" }, name), " "]);
  const listed = [...only(old, fresh, "del"), ...only(fresh, old, "ins")];
  const edited = [...fresh].filter(([name, tool]) => old.has(name) && !same(old.get(name), tool));
  if (!listed.length && !edited.length && !same(before, after)) listed.push(`reordered: ${[...fresh.keys()].join(", ")}`);
  return [listed.length > 0 && change("tools", listed), edited.map(([name, tool]) => change(`tool ${name}`, drawTextDiff(inline(old.get(name)), inline(tool))))];
}

function settingChanges(before, after) {
  const names = [...new Set([...Object.keys(before), ...Object.keys(after)])].filter((name) => !same(own(before, name), own(after, name)));
  const side = (tag, value) => value !== undefined && el(tag, { class: "mono" }, inline(value));
  return names.map((name) => change(name, [side("del", own(before, name)), " ", side("ins", own(after, name))]));
}

function drawRequest({ messages, tools, settings }, parts, key) {
  const drawTool = (digest) => fold(`${key}/${digest}`, el("code", {}, toolName(parts[digest])), () => el("pre", {}, pretty(parts[digest])));
  return [
    messages.length > 0 && drawMessages(messages.map((digest) => parts[digest]), key),
    tools.length > 0 && change("tools", tools.map(drawTool)),
    Object.keys(settings).length > 0 && fold(`${key}/settings`, el("span", { class: "muted" }, "Settings"), () => drawFields(Object.entries(settings), key)),
  ];
}

function drawStage(name, request, changes, { parts, key, seconds = 0, open = false }) {
  const size = `${counted(request.messages.length, "message")}, ${counted(request.tools.length, "tool")}`;
  const isSilent = changes && !changes.length;
  const summary = [el("b", {}, name), el("span", { class: "muted small" }, ` ${isSilent && !open ? "no change" : size}${seconds >= 0.01 ? `, ${duration(seconds)}` : ""}`)];
  return el("li", { class: isSilent && !open ? "stage silent" : "stage" },
    fold(key, summary, () => drawRequest(request, parts, key), { open }),
    changes?.length > 0 && el("div", { class: "changes" }, changes));
}

function drawDetail({ detail: { stages, sent, reply }, parts }, key) {
  const items = stages.map(({ layer, request, seconds }, place) => {
    const before = stages[place - 1]?.request, own = `${key}/${place}`;
    const changes = before && [
      settingChanges({ model: before.model, ...before.settings }, { model: request.model, ...request.settings }),
      messageChanges(before.messages, request.messages, parts, own),
      toolChanges(before.tools, request.tools, parts),
    ].flat(2).filter(Boolean);
    return drawStage(layer ?? "From the agent", request, changes, { parts, key: own, seconds: layer ? seconds : 0 });
  });
  if (sent) {
    // Tools and settings are in the provider's own format by now, so only the messages can be compared.
    const repairs = stages.length ? messageChanges(stages.at(-1).request.messages, sent.messages, parts, `${key}/sent`) : null;
    items.push(drawStage(`Sent to ${sent.model}`, sent, repairs, { parts, key: `${key}/sent`, open: true }));
  }
  if (reply) items.push(el("li", { class: "stage" }, fold(`${key}/reply`, el("b", {}, "Reply"), () => drawMessage(parts[reply], `${key}/reply`))));
  return el("ol", { class: "stages" }, items);
}

export function drawModelCall(note, notes) {
  const { model, caller, seconds, first_token_seconds: wait, usage, error } = note.summary;
  const time = wait === null ? duration(seconds) : `${duration(seconds)}, first token after ${duration(wait)}`;
  const facts = model ? [caller && `called by ${caller}`, !error && tokensOf(usage), time] : ["answered without calling the model", time];
  const summary = [
    el("b", {}, model ?? caller), el("span", { class: "muted" }, facts.filter(Boolean).map((fact) => ` · ${fact}`)),
    error && el("span", { class: "error text" }, ` · ${error.slice(0, 300)}`),
  ];
  const key = `call/${note.task}/${note.number}`;
  return fold(key, summary, async () => drawDetail(await notes.detailOf(note), key), { kind: "model-call" });
}
