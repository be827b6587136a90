// Placing boxes of any size in rows, and finding a way for each edge. Edges between neighbouring rows run
// straight down. The others go round the side, in one lane for each target: forwards on the right, back on the left.

const BETWEEN_ROWS = 20, BETWEEN_BOXES = 14, LANE = 10, CORNER = 6;

/** Each node's row is its longest path from the start, once the edges that close a loop are left out. */
function rowsOf(ids, edges) {
  const order = [], seen = new Set();
  const visit = (id) => {
    if (seen.has(id)) return;
    seen.add(id);
    edges.filter((edge) => edge.source === id).forEach((edge) => visit(edge.target));
    order.unshift(id);
  };
  ["__start__", ...ids].forEach(visit);
  const depth = new Map();
  for (const id of order) {
    const above = edges.filter((edge) => edge.target === id && depth.has(edge.source));
    depth.set(id, Math.max(id === "__start__" ? 0 : 1, ...above.map((edge) => depth.get(edge.source) + 1)));
  }
  depth.delete("__end__");
  depth.set("__end__", Math.max(...depth.values()) + 1);
  const rows = [];
  for (const id of ids) (rows[depth.get(id)] ??= []).push(id);
  return rows.filter(Boolean);
}

function place(rows, edges, sizes) {
  const boxes = new Map();
  const pull = (id) => {
    const above = edges.filter((edge) => edge.target === id && boxes.has(edge.source));
    return above.reduce((sum, edge) => sum + boxes.get(edge.source).x / above.length, 0);
  };
  let rowTop = 0;
  rows.forEach((ids, row) => {
    ids.sort((a, b) => pull(a) - pull(b));
    const rowBottom = rowTop + Math.max(...ids.map((id) => sizes.get(id).height));
    let left = -(ids.reduce((sum, id) => sum + sizes.get(id).width + BETWEEN_BOXES, 0) - BETWEEN_BOXES) / 2;
    ids.forEach((id, index) => {
      const { width, height } = sizes.get(id), outermost = { [-1]: index === 0, 1: index === ids.length - 1 };
      boxes.set(id, { row, rowTop, rowBottom, width, height, outermost, x: left + width / 2, y: (rowTop + rowBottom) / 2 });
      left += width + BETWEEN_BOXES;
    });
    rowTop = rowBottom + BETWEEN_ROWS;
  });
  return boxes;
}

function rounded(points) {
  const toward = ([x, y], [toX, toY]) => [x + Math.sign(toX - x) * CORNER, y + Math.sign(toY - y) * CORNER];
  const corners = points.slice(1, -1).map((at, i) => `L${toward(at, points[i])} Q${at} ${toward(at, points[i + 2])}`);
  return `M${points[0]} ${corners.join(" ")} L${points.at(-1)}`;
}

function roundTheSide(from, to, side, lane) {
  const port = (box, down) => {
    const y = box.y + down * 4, x = box.x + side * 12;
    if (box.outermost[side]) return [[box.x + (side * box.width) / 2, y], [lane, y]];
    const between = (down > 0 ? box.rowBottom : box.rowTop) + (down * BETWEEN_ROWS) / 2;
    return [[x, box.y + (down * box.height) / 2], [x, between], [lane, between]];
  };
  return rounded([...port(from, 1), ...port(to, -1).reverse()]);
}

function straightDown(from, to) {
  const middle = (from.rowBottom + to.rowTop) / 2;
  const curve = `C${from.x},${middle} ${to.x},${middle - 6} ${to.x},${to.rowTop}`;
  return `M${from.x},${from.y + from.height / 2} V${from.rowBottom} ${curve} V${to.y - to.height / 2 + 0.1}`;
}

/** `sizes` has each node's {width, height}. Boxes are placed by their centres, around x = 0. */
export function layOut(sizes, edges) {
  const boxes = place(rowsOf([...sizes.keys()], edges), edges, sizes), all = [...boxes.values()];
  const loops = edges.some((edge) => edge.source === edge.target);
  const half = Math.max(...all.map((box) => Math.abs(box.x) + box.width / 2)) + (loops ? 16 : 6);
  const lanes = { [-1]: [], 1: [] };
  const span = (edge) => boxes.get(edge.target).row - boxes.get(edge.source).row;
  const ways = edges.toSorted((a, b) => Math.abs(span(a)) - Math.abs(span(b))).map((edge) => {
    const from = boxes.get(edge.source), to = boxes.get(edge.target), side = span(edge) > 0 ? 1 : -1;
    if (from === to) return { edge, d: `M${from.x + from.width / 2},${from.y + 6} c18,10 18,-22 0,-12` };
    if (span(edge) === 1) return { edge, d: straightDown(from, to) };
    if (!lanes[side].includes(edge.target)) lanes[side].push(edge.target);
    return { edge, d: roundTheSide(from, to, side, side * (half + LANE * (lanes[side].indexOf(edge.target) + 1))) };
  });
  const left = half + LANE * lanes[-1].length + 2, width = left + half + LANE * lanes[1].length + 2;
  return { boxes, ways, left, width, height: Math.max(...all.map((box) => box.rowBottom)) };
}
