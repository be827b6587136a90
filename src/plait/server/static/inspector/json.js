// JSON whose numbers keep their digits. JavaScript would round 1234567890123456789, and turn 2.0 into 2.

export const keepsNumbers = typeof JSON.rawJSON === "function";

/** A number that would not come out of JavaScript as it went in. */
class Numeral {
  constructor(digits) {
    this.digits = digits;
  }
  toJSON() {
    return JSON.rawJSON(this.digits);
  }
  toString() {
    return this.digits;
  }
  valueOf() {
    return Number(this.digits);
  }
}

export const parse = (text) =>
  JSON.parse(text, (_, value, { source }) => (typeof value === "number" && `${value}` !== source ? new Numeral(source) : value));

/** `undefined` if the text is not JSON. */
export function tryParse(text) {
  try {
    return parse(text);
  } catch {
    return undefined;
  }
}

export const pretty = (value) => JSON.stringify(value, null, 2);

/** On one line, with the spaces that let it wrap between items. */
export const inline = (value) => JSON.stringify(value ?? null, null, 1).replace(/,\n */g, ", ").replace(/\n */g, "");

export const same = (one, other) => JSON.stringify(one) === JSON.stringify(other);

export const isNumber = (value) => typeof value === "number" || value instanceof Numeral;

export const isRecord = (value) => typeof value === "object" && value !== null && !Array.isArray(value) && !isNumber(value);

/** The JSON Schema name of a value's type. */
export function typeOf(value) {
  if (value === null) return "null";
  if (Array.isArray(value)) return "array";
  return isNumber(value) ? "number" : typeof value;
}

/** An own property only, since a field may be called "constructor". */
export const own = (record, name) => (isRecord(record) && Object.hasOwn(record, name) ? record[name] : undefined);
