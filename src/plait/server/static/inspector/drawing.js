// The picture of a graph. A node that calls other graphs opens to show them, to any depth.
//
// A node's key is its graph's path and its own name. `marks` maps keys to the classes that they get.
import { show, svg } from "../dom.js";
import { recall, remember } from "./drafts.js";
import { layOut } from "./layout.js";

const HEIGHT = 24, LETTER = 7, PADDING = 10, CAPTION = 20;
const TERMINALS = new Map([["__start__", "start"], ["__end__", "end"]]);
const HOOK = /\.(before|after)_(agent|model)$/;
const SMALL = 16; // a graph with no more nodes than this, in all, starts open

const widthOf = (label) => label.length * LETTER + 22;

export class Drawing {
  #marks = new Map();

  constructor(element, graph) {
    Object.assign(this, { element, graph });
    this.isSmall = graph.outlines.reduce((sum, outline) => sum + Object.keys(outline.nodes).length - 2, 0) <= SMALL;
  }

  mark(marks = this.#marks) {
    const before = JSON.stringify([...this.#marks]);
    this.#marks = marks;
    const keys = this.graph.outlines.flatMap(({ path, nodes }) => Object.keys(nodes).filter((name) => nodes[name].length).map((name) => path + name));
    show(this.element, [this.graph.id, this.graph.outline, keys.filter((key) => this.#isOpen(key))], () => this.#draw());
    const nodes = [...this.element.querySelectorAll(".node")];
    for (const node of nodes) node.dataset.mark = marks.get(node.dataset.key) ?? "";
    if (before !== JSON.stringify([...marks])) this.#reveal(nodes.findLast((node) => node.dataset.mark));
  }

  /** Scrolls only the drawing, where scrollIntoView would move the page of a phone. */
  #reveal(node) {
    if (!node) return;
    const box = node.getBoundingClientRect(), frame = this.element.getBoundingClientRect();
    const offset = (start, size) => box[start] + box[size] / 2 - frame[start] - frame[size] / 2;
    if (box.top < frame.top || box.bottom > frame.bottom) this.element.scrollTop += offset("top", "height");
    if (box.left < frame.left || box.right > frame.right) this.element.scrollLeft += offset("left", "width");
  }

  #isOpen(key) {
    const hasMarkInside = [...this.#marks.keys()].some((marked) => marked.startsWith(`${key}|`));
    return recall(`drawing/${this.graph.id}/${key}`) ?? (this.isSmall || hasMarkInside);
  }

  #draw() {
    const { shape, width, height } = this.#drawGraph(this.graph.outline);
    const described = this.graph.outline.edges.map((edge) => `${edge.source} to ${edge.target}`).join("; ");
    const picture = svg("svg", { viewBox: `0 -2 ${width} ${height + 4}`, width, height: height + 4, role: "group", "aria-label": described },
      svg("marker", { id: "arrow", viewBox: "0 0 8 8", refX: 8, refY: 4, markerWidth: 5, markerHeight: 5, orient: "auto" }, svg("path", { d: "M0,0 L8,4 L0,8z" })),
      shape);
    picture.style.minWidth = `${width * 0.75}px`; // a wide graph scrolls before it becomes too small to read
    return picture;
  }

  #drawGraph({ path, nodes, edges }) {
    const figures = new Map(Object.entries(nodes).map(([name, inner]) => [name, this.#drawNode(path + name, name, inner)]));
    const { boxes, ways, left, width, height } = layOut(figures, edges);
    const lines = ways.map(({ edge, d }) => svg("path", { d, class: edge.conditional ? "edge conditional" : "edge", "marker-end": "url(#arrow)" },
      svg("title", {}, `${edge.source} → ${edge.target}${edge.label ? ` (${edge.label})` : ""}`)));
    const shapes = [...boxes].map(([name, box]) => moved(figures.get(name).shape, box.x - box.width / 2, box.y - box.height / 2));
    return { shape: moved([lines, shapes], left, 0), width, height };
  }

  #drawNode(key, name, inner) {
    const isOpen = inner.length > 0 && this.#isOpen(key);
    const label = inner.length ? `${isOpen ? "−" : "+"} ${name}` : (TERMINALS.get(name) ?? name);
    const graphs = isOpen ? inner.map((outline) => ({ ...this.#drawGraph(outline), caption: this.graph.nameOf(outline) })) : [];
    const width = Math.max(widthOf(label), ...graphs.map((graph) => Math.max(graph.width + 2 * PADDING, widthOf(graph.caption ?? ""))));
    let height = HEIGHT;
    const contents = graphs.map((graph) => {
      const caption = graph.caption && graph.caption !== name && svg("text", { class: "caption", x: width / 2, y: height + CAPTION / 2 - 2 }, graph.caption);
      const top = height + (caption ? CAPTION : 2);
      height = top + graph.height + PADDING;
      return [caption, moved(graph.shape, (width - graph.width) / 2, top)];
    });

    const toggle = () => {
      remember(`drawing/${this.graph.id}/${key}`, !isOpen);
      this.mark();
    };
    const onKey = (event) => ["Enter", " "].includes(event.key) && (event.preventDefault(), toggle());
    const opens = inner.length > 0 && { role: "button", tabindex: 0, "aria-label": `Inside ${name}`, "aria-expanded": `${isOpen}`, click: toggle, keydown: onKey };
    const kind = TERMINALS.has(name) ? "terminal" : HOOK.test(name) ? "hook" : isOpen ? "frame" : "";
    const box = svg("g", { class: `node ${kind}`, "data-key": key, ...opens },
      svg("rect", { width, height, rx: kind === "terminal" ? HEIGHT / 2 : 6 }), svg("text", { x: width / 2, y: HEIGHT / 2 }, label));
    return { shape: [box, contents], width, height };
  }
}

const moved = (shape, x, y) => svg("g", { transform: `translate(${x} ${y})` }, shape);
