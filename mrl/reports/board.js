// Draws a scene: a `grid` of cells, or a `text`. The replay page and the play page share this.
// Whatever comes from a game or a file goes through `textContent` or the canvas, never into HTML.
const COLOURS = ["#1f77b4", "#ff7f0e", "#2ca02c", "#d62728", "#9467bd", "#8c564b", "#e377c2", "#17becf"];
const colourOf = (seat) => COLOURS[seat % COLOURS.length];
const element = (id) => document.getElementById(id);

// Returns a new element with some properties, and with children that are elements or plain text.
function make(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function seatDot(seat) {
  const dot = make("i", { className: "dot" });
  dot.style.background = colourOf(seat);
  return dot;
}

const digits = (value) => (Math.abs(value) < 1 ? { maximumSignificantDigits: 2 } : { maximumFractionDigits: 1 });
const format = (value) => (value === null ? "none" : value.toLocaleString("en", digits(value)));

function signed(value) {
  const places = Math.abs(value) < 100 ? 2 : 0;
  const options = { minimumFractionDigits: places, maximumFractionDigits: places, signDisplay: "exceptZero" };
  return value.toLocaleString("en", options).replace("-", "−");
}

function drawCell(cell, before) {
  const content = make("span", {}, cell.text ?? "");
  content.style.setProperty("--letters", Math.max([...content.textContent].length, 1));
  if (cell.seat !== undefined) {
    content.className = "piece";
    content.style.background = colourOf(cell.seat);
    content.classList.toggle("new", before !== undefined && before.seat === undefined);
  }
  const box = make("div", { className: "cell" }, content);
  box.style.setProperty("--shade", Number(cell.shade ?? 0));
  return box;
}

// Replaces the content of `container`. Pieces that `before` lacks get a ring, and
// `decorate(box, cell, row, column)` may change each cell's element.
function drawScene(container, scene, before = null, decorate = () => {}) {
  // A board in text scrolls sideways, and only lines too long to be a board's are folded.
  if (!scene.grid) return container.replaceChildren(make("pre", { className: /^.{90}/m.test(scene.text) ? "folded" : "" }, scene.text));
  const { cells, column_labels: columns, row_labels: rows, caption } = scene.grid;
  const label = (text) => make("div", { className: "label" }, text);
  const board = make("div", { className: "grid" });
  board.classList.toggle("labelled", rows.length > 0);
  board.style.setProperty("--columns", cells[0].length);
  board.style.setProperty("--rows", cells.length);
  cells.forEach((line, row) => {
    if (rows.length) board.append(label(rows[row]));
    line.forEach((cell, column) => {
      const box = drawCell(cell, before?.grid?.cells[row]?.[column]);
      decorate(box, cell, row, column);
      board.append(box);
    });
  });
  if (columns.length) board.append(...(rows.length ? ["", ...columns] : columns).map(label));
  container.replaceChildren(board, make("p", { className: "caption" }, caption));
}
