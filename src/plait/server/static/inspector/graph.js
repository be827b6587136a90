// A served graph: its outline, with those of the graphs inside it, and its schemas.
import { get, path } from "./api.js";

const UNNAMED = ["Agent", "LangGraph", "Graph"];

export class Graph {
  #outlines = new Map(); // by path

  static async load(id) {
    const [outline, schemas] = await Promise.all([get(path`inspector/assistants/${id}/outline`), get(path`assistants/${id}/schemas`)]);
    return new Graph(id, outline, schemas);
  }

  constructor(id, outline, schemas) {
    Object.assign(this, { id, outline, inputSchema: schemas.input_schema, contextSchema: schemas.context_schema });
    const index = (each) => {
      this.#outlines.set(each.path, each);
      Object.values(each.nodes).flat().forEach(index);
    };
    index(outline);
  }

  get outlines() {
    return [...this.#outlines.values()];
  }

  /** The schemas of the arguments of one graph's tools, by name. */
  toolsAt(path) {
    return this.#outlines.get(path)?.tools ?? {};
  }

  /** For an outline or a call. Null if the graph has only a default name, and no tool to go by. */
  nameOf({ name, path }) {
    return name && !UNNAMED.includes(name) ? name : (this.#outlines.get(path)?.tool ?? null);
  }
}
