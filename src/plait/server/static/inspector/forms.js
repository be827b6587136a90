// A form from a JSON schema. Like a control, it is {element, read}.
import { el } from "../dom.js";
import { anyControl, choiceControl, FieldError, jsonControl, numberControl, textControl, ticksControl } from "./controls.js";
import { forget, recall, remember, remembered } from "./drafts.js";
import { inline, isRecord, own, parse, same } from "./json.js";
import { fits, hintFor, inferred, simplified, variantFor, variantName } from "./schemas.js";
import { fieldName } from "./values.js";
import { alertBox, guarded, quietButton } from "./widgets.js";

const DEEPEST = 4, MOST_ROWS = 20;

const isBlank = (value) => value == null || ["[]", "{}", '""'].includes(inline(value));

/**
 * `field` is that of a control, and may also have:
 * `definitions` for the schema's references; `prefills`, to start from defaults where there is no `initial`;
 * `isPartial`, if the object's own properties may all be left out; `editorFor`, which may give a value its own form.
 */
export function formFor(given, field) {
  let schema = simplified(given, field.definitions);
  if (field.initial === undefined && field.prefills && !isBlank(schema.default)) field = { ...field, initial: schema.default };
  const { initial, depth = 0 } = field;
  const special = field.editorFor?.(field);
  if (special) return { ...special, schema, isWide: true };
  if (initial !== undefined && !fits(schema, initial)) schema = initial === null ? { nullable: true } : inferred(initial);
  return { schema, ...(depth < DEEPEST && compound(schema, field)) || plain(schema, field) };
}

function plain(schema, field) {
  if (schema.choices || schema.type === "boolean") return choiceControl(schema, field);
  if (schema.type === "string") return textControl(schema, field);
  if (["integer", "number"].includes(schema.type)) return numberControl(schema, field);
  return schema.type || schema.variants || field.readonly ? jsonControl(schema, field) : anyControl(schema, field);
}

function compound(schema, field) {
  if (schema.variants || schema.properties) {
    const draw = () => (schema.variants ? variants(schema, field) : object(schema, field));
    const isNeeded = !field.depth || (!schema.nullable && (field.required || field.initial !== undefined));
    return { ...(isNeeded ? draw() : optional(draw, schema, field)), isWide: true };
  }
  if (schema.type !== "array") return null;
  const item = simplified(schema.items, field.definitions), items = field.initial ?? [];
  if (item.choices && items.every((each) => fits(item, each))) return ticksControl(item.choices, field);
  const isKnown = item.properties || item.variants || ["string", "integer", "number"].includes(item.type);
  return isKnown && items.length <= MOST_ROWS && !field.readonly && { ...list(schema, field), isWide: true };
}

const inside = (field, name, more) => ({
  ...field, key: `${field.key}/${name}`, label: field.depth ? `${field.label}.${name}` : fieldName(name),
  depth: (field.depth ?? 0) + 1, isPartial: false, ...more,
});

function object(schema, field) {
  const { initial, readonly } = field, given = isRecord(initial) ? Object.keys(initial) : [];
  const names = [...new Set([...given, ...(readonly ? [] : Object.keys(schema.properties))])];
  const parts = names.map((name) => {
    const value = own(initial, name), property = own(schema.properties, name) ?? {};
    const required = (!field.isPartial && (schema.required ?? []).includes(name)) || (field.keepsGiven && value !== undefined);
    if (value === undefined && isRecord(property) && "const" in property && !field.isPartial) return { name, read: () => property.const };
    return { name, required, ...formFor(property, inside(field, name, { initial: value, required, prefills: field.prefills && !given.length })) };
  });
  const rows = parts.filter((part) => part.element).map(({ name, element, schema, isWide }) => el("div", { class: isWide ? "field wide" : "field" },
    el("div", { class: "name" }, el("code", {}, fieldName(name)), el("span", { class: "muted small" }, hintFor(schema))),
    el("div", {}, element, schema.description && el("p", { class: "muted small text" }, schema.description))));
  const read = () => Object.fromEntries(parts.map((part) => [part.name, part.read()]).filter(([, value]) => value !== undefined));
  return { element: el("div", { class: "form" }, rows), read };
}

/** An object that may be absent. Its form is made only when it is wanted, so a schema may refer to itself. */
function optional(draw, schema, { key, label, initial, required, readonly }) {
  const box = remembered(el("input", { type: "checkbox", checked: initial != null, disabled: readonly }), `${key}/is given`);
  const holder = el("div");
  let form;
  function update() {
    if (box.checked && !form) holder.append((form = draw()).element);
    holder.hidden = !box.checked;
  }
  box.addEventListener("input", update);
  update();
  const absent = schema.nullable && (required || initial !== undefined) ? null : undefined;
  return { element: el("div", {}, el("label", { class: "small" }, box, ` Give ${label}`), holder), read: () => (box.checked ? form.read() : absent) };
}

function variants(schema, field) {
  const first = variantFor(schema, field.initial), forms = [];
  const options = schema.variants.map((variant, place) => el("option", { value: place, selected: place === first }, variantName(variant, place)));
  const select = el("select", { "aria-label": `Kind of ${field.label}`, disabled: field.readonly }, first < 0 && el("option", { value: "" }, "—"), options);
  const holder = el("div");
  function update() {
    const place = select.value;
    const more = { key: `${field.key}/${place}`, initial: place === `${first}` ? field.initial : undefined };
    holder.replaceChildren(place && (forms[place] ??= object(schema.variants[place], { ...field, ...more })).element);
  }
  remembered(select, `${field.key}/kind`).addEventListener("input", update);
  update();
  function read() {
    if (!select.value) throw new FieldError(field, select, "needs a choice.");
    return forms[select.value].read();
  }
  return { element: el("div", { class: "stack" }, select, holder), read };
}

function list(schema, field) {
  const items = field.initial ?? [], rows = new Map(), holder = el("div", { class: "items" });
  const changed = () => {
    remember(`${field.key}/rows`, [...rows.keys()]);
    holder.dispatchEvent(new Event("input", { bubbles: true }));
  };
  function add(id) {
    const item = inside({ ...field, depth: field.depth || 1 }, id + 1, { initial: items[id], required: true });
    const form = formFor(schema.items, item);
    const remove = () => {
      rows.delete(id);
      row.remove();
      if (id >= items.length) forget(item.key);
      changed();
    };
    const row = el("div", { class: "item" }, form.element, quietButton("Remove", remove, { "aria-label": `Remove ${item.label}` }));
    rows.set(id, form);
    holder.append(row);
    return row;
  }
  (recall(`${field.key}/rows`) ?? [...items.keys()]).forEach(add);
  const addRow = () => {
    add(Math.max(items.length - 1, ...rows.keys()) + 1).querySelector("input, textarea, select")?.focus();
    changed();
  };
  function read() {
    const values = [...rows.values()].map((form) => form.read());
    return !values.length && !items.length && (field.initial !== undefined || !field.required) ? field.initial : values;
  }
  return { element: el("div", {}, holder, quietButton("Add an item", addRow, { "aria-label": `Add to ${field.label}` })), read };
}

/** A form with a switch to plain JSON and back, for whatever its fields cannot say. The switch is in `toggle`. */
export function formOrJson(schema, field) {
  const holder = el("div"), alert = alertBox(), stateKey = `${field.key}/view`;
  let form;
  function draw({ isJson, value }) {
    const shown = { definitions: schema?.$defs, ...field, key: `${field.key}/form`, initial: value === undefined ? field.initial : parse(value) };
    form = isJson ? jsonControl({}, { ...shown, required: true }) : formFor(schema, shown);
    holder.replaceChildren(form.element);
    toggle.textContent = isJson ? "Edit as a form" : "Edit as JSON";
  }
  const toggle = quietButton("", guarded(alert, () => {
    const wasJson = Boolean(recall(stateKey)?.isJson);
    const state = { isJson: !wasJson, value: JSON.stringify(isUntouched() ? readOr(field.initial) : form.read()) };
    forget(`${field.key}/form`);
    remember(stateKey, state);
    draw(state);
    opened = typedText();
  }));
  // A form that nobody has filled in yet may be switched, though it lacks what it requires.
  const typedText = () => [...holder.querySelectorAll("input, textarea, select")].map((control) => control.value);
  const isUntouched = () => same(typedText(), opened);
  function readOr(fallback) {
    try {
      return form.read();
    } catch {
      return fallback;
    }
  }
  draw(recall(stateKey) ?? {});
  let opened = typedText();
  return { element: el("div", { class: "stack" }, holder, alert), toggle, read: () => form.read() };
}
