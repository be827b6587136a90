// Reading a JSON schema for what a form needs of it.
import { isRecord, own, same, typeOf } from "./json.js";

function dereferenced(schema, definitions) {
  if (!isRecord(schema)) return {};
  const { $ref, allOf, ...rest } = schema;
  if (typeof $ref === "string") return { ...own(definitions, $ref.split("/").at(-1)), ...rest };
  return allOf?.length === 1 ? { ...dereferenced(allOf[0], definitions), ...rest } : rest;
}

/** `schema` without references, and with `nullable`, `choices` and `variants` in place of its unions. */
export function simplified(given, definitions) {
  const { anyOf, oneOf, ...schema } = dereferenced(given, definitions);
  const listed = anyOf ?? oneOf ?? (Array.isArray(schema.type) ? schema.type.map((type) => ({ type })) : null);
  if (!listed) return { ...schema, choices: "const" in schema ? [schema.const] : schema.enum };

  const options = listed.map((option) => simplified(option, definitions));
  const others = options.filter(({ type }) => type !== "null");
  const { type: _, ...common } = { ...schema, nullable: others.length < options.length };
  if (others.length === 1) return { ...others[0], ...common };
  if (others.every(({ choices }) => choices)) return { ...common, choices: others.flatMap(({ choices }) => choices) };
  if (others.every(({ properties }) => properties)) return { ...common, variants: others };
  const types = others.map(({ type }) => type).sort();
  if (same(types, ["integer", "number"])) return { ...common, type: "number" };
  // Pydantic's Decimal. Sent as text, it keeps every digit.
  if (same(types, ["number", "string"]) && others.some(({ pattern }) => pattern)) return { ...common, type: "string", format: "decimal" };
  return common;
}

export function fits(schema, value) {
  if (value === null) return Boolean(schema.nullable);
  if (schema.choices) return schema.choices.some((choice) => same(choice, value));
  if (schema.variants) return variantFor(schema, value) >= 0;
  if (schema.type === "integer") return typeOf(value) === "number" && /^-?\d+$/.test(`${value}`);
  return typeOf(value) === (schema.type ?? (schema.properties && "object"));
}

/** A schema for a value that came without one. */
export const inferred = (value) => (isRecord(value) && Object.keys(value).length ? { type: "object", properties: {} } : { type: typeOf(value) });

const constantsOf = (variant) => Object.entries(variant.properties).filter(([, property]) => isRecord(property) && "const" in property);

export function variantFor({ variants }, value) {
  return variants.findIndex((variant) => isRecord(value)
    && constantsOf(variant).every(([name, property]) => same(own(value, name), property.const))
    && (variant.required ?? []).every((name) => Object.hasOwn(value, name)));
}

export const variantName = (variant, place) => `${constantsOf(variant)[0]?.[1].const ?? variant.title ?? `Option ${place + 1}`}`;

/** A few words on what a field takes. */
export function hintFor(schema) {
  const bounds = [["minimum", "≥"], ["exclusiveMinimum", ">"], ["maximum", "≤"], ["exclusiveMaximum", "<"]];
  const limits = bounds.filter(([name]) => name in schema).map(([name, sign]) => `${sign} ${schema[name]}`);
  const type = { string: "text", array: "list" }[schema.type] ?? schema.type;
  return schema.choices || schema.type === "boolean" ? "" : [schema.format ?? type, ...limits].filter(Boolean).join(", ");
}

/** What a number breaks of a schema's bounds, if anything. */
export function brokenBound(schema, number) {
  const big = (value) => (/^-?\d+$/.test(`${value}`) ? BigInt(`${value}`) : Number(value));
  const checks = [
    ["minimum", "at least", (value, bound) => value >= bound], ["exclusiveMinimum", "more than", (value, bound) => value > bound],
    ["maximum", "at most", (value, bound) => value <= bound], ["exclusiveMaximum", "less than", (value, bound) => value < bound],
  ];
  const broken = checks.find(([name, , holds]) => name in schema && !holds(big(number), big(schema[name])));
  return broken && `${broken[1]} ${schema[broken[0]]}`;
}
