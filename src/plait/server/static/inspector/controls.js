// The inputs of a form, one for each kind of plain value.
//
// Each is {element, read}. `read` looks at the control when it is called, and nothing is noted as the person
// types, so what is sent is what is on screen. It gives `undefined` for a field that is to be left out.
// `field` is {key, label, initial, required, readonly}.
import { el } from "../dom.js";
import { remembered } from "./drafts.js";
import { inline, isNumber, parse, pretty, same, tryParse, typeOf } from "./json.js";
import { brokenBound } from "./schemas.js";

export class FieldError extends Error {
  constructor({ label }, control, complaint) {
    super(`${label} ${complaint}`);
    this.control = control;
  }
}

/** A control that holds its value as text. One that was not touched gives back the very value that it was given. */
function typed(control, schema, field, { write, convert }) {
  const { key, label, initial, required, readonly } = field;
  const isNull = initial === null && schema.nullable;
  control.value = initial === undefined || isNull ? "" : write(initial);
  const untouched = control.value; // read back, since a control changes line breaks
  control.setAttribute("aria-label", label);
  if (readonly) control.setAttribute(control.tagName === "SELECT" ? "disabled" : "readonly", "");
  else remembered(control, key);

  const wasGiven = initial !== undefined;
  const isText = schema.type === "string" && !schema.choices;
  if (schema.nullable && (required || wasGiven)) control.setAttribute("placeholder", "null");
  else if (schema.default != null && !(isText && wasGiven)) control.setAttribute("placeholder", `default: ${inline(schema.default)}`);

  function read() {
    if (wasGiven && control.value === untouched) return initial;
    if (isText ? control.value : control.value.trim()) return convert(control.value, (complaint) => new FieldError(field, control, complaint));
    if (schema.nullable && (required || wasGiven)) return null;
    if (isText && wasGiven) return "";
    if (required) throw new FieldError(field, control, "needs a value.");
    return undefined;
  }
  return { element: control, read };
}

export const textControl = (schema, field) => typed(el("textarea", { rows: 1 }), schema, field, { write: String, convert: String });

export function numberControl(schema, field) {
  function convert(text, refusal) {
    const number = tryParse(text.trim().replace(/^(-?)\./, "$10."));
    if (schema.type === "integer" && !(isNumber(number) && /^-?\d+$/.test(`${number}`))) throw refusal(`must be a whole number, not ${text}.`);
    if (!isNumber(number)) throw refusal(`must be a number, such as 1200.5, not ${text}.`);
    if (brokenBound(schema, number)) throw refusal(`must be ${brokenBound(schema, number)}.`);
    return number;
  }
  // Not type="number", which rounds, and reads what it cannot parse as nothing.
  return typed(el("input", { class: "mono", autocomplete: "off" }), schema, field, { write: String, convert });
}

export function choiceControl(schema, field) {
  const choices = schema.choices ?? [true, false];
  const mustChoose = field.initial != null && field.required && !schema.nullable;
  const isNull = schema.nullable && (field.required || field.initial !== undefined);
  const select = el("select", {},
    !mustChoose && el("option", { value: "" }, isNull ? "null" : schema.default == null ? "—" : `default: ${schema.default}`),
    choices.map((choice) => el("option", { value: JSON.stringify(choice) }, typeof choice === "string" ? choice : inline(choice))));
  return typed(select, schema, field, { write: JSON.stringify, convert: parse });
}

export function jsonControl(schema, field) {
  function convert(text, refusal) {
    let value;
    try {
      value = parse(text);
    } catch (error) {
      throw refusal(`is not valid JSON: ${error.message}`);
    }
    const isAllowed = !["array", "object"].includes(schema.type) || typeOf(value) === schema.type || (value === null && schema.nullable);
    if (!isAllowed) throw refusal(`must be ${schema.type === "array" ? "a list, such as [1, 2]" : 'an object, such as {"a": 1}'}.`);
    return value;
  }
  const placeholder = { array: "[ ]", object: "{ }" }[schema.type];
  const write = (value) => (inline(value).length <= 60 ? inline(value) : pretty(value));
  return typed(el("textarea", { rows: 1, class: "mono", spellcheck: "false", placeholder }), schema, field, { write, convert });
}

/** For a value of no known type. It says how it reads what was typed, since 42 may be meant as text. */
export function anyControl(schema, field) {
  const asText = remembered(el("input", { type: "checkbox" }), `${field.key}/as text`);
  function convert(text, refusal) {
    const value = asText.checked ? text : tryParse(text);
    if (value === undefined && /^\s*[[{]/.test(text)) throw refusal("is not valid JSON. Mend it, or tick “Send as text”.");
    return value === undefined ? text : value;
  }
  const box = typed(el("textarea", { rows: 1, placeholder: "Text, or JSON" }), schema, field, { write: JSON.stringify, convert });
  const reading = el("span"), remark = el("div", { class: "row muted small" }, reading, el("label", {}, asText, " Send as text"));
  function explain() {
    const text = box.element.value, value = tryParse(text);
    remark.hidden = value === undefined && !/^\s*[[{]/.test(text);
    const kind = asText.checked || typeof value === "string" ? "text" : typeOf(value);
    reading.textContent = value === undefined && !asText.checked ? "Not valid JSON yet." : `Sent as ${kind === "text" ? "text" : `JSON: ${kind}`}.`;
  }
  explain();
  return { element: el("div", { input: explain }, box.element, remark), read: box.read };
}

/** A list of some of a fixed set of choices. */
export function ticksControl(choices, { key, label, initial, required, readonly }) {
  const wasTicked = choices.map((choice) => (initial ?? []).some((item) => same(item, choice)));
  const boxes = choices.map((_, place) => remembered(el("input", { type: "checkbox", checked: wasTicked[place], disabled: readonly }), `${key}/${place}`));
  function read() {
    const ticked = boxes.map((box) => box.checked);
    if (same(ticked, wasTicked) && (initial !== undefined || !required)) return initial;
    return choices.filter((_, place) => ticked[place]);
  }
  const options = boxes.map((box, place) => el("label", {}, box, ` ${choices[place]}`));
  return { element: el("div", { class: "row", role: "group", "aria-label": label }, options), read };
}
