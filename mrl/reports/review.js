// The parts of the replay page that show a `review`: the verdict on the present move, the better
// line, the costliest moves and the evaluation curves. `player.js` calls them.
const COSTLIEST = 5, PLIES_SHOWN = 12;
const SIGNS = { mistake: "?", blunder: "??", illegal: "??" };
const isShared = (name) => game.names.indexOf(name) !== game.names.lastIndexOf(name);
const nameOf = (seat) => game.names[seat] + (isShared(game.names[seat]) ? ` in seat ${seat}` : "");
const gradesAt = game.frames.map(() => []);
for (const grade of review?.grades ?? []) gradesAt[grade.step].push(grade);
const isVisible = (grade) => viewer === null || grade.seat === viewer;
const visibleAt = (step) => gradesAt[step].filter(isVisible);
const worth = (value, proven) => (proven ? `a proven ${proven}` : signed(value));
const playedText = (grade) => make("span", { className: grade.mark ?? "" }, grade.played_name + (SIGNS[grade.mark] ?? ""));

// Returns the evaluation as a list of [step, value] for each seat, or null if there are no values.
// Where one seat's gain is the other's loss, seat 0's curve has the points of both.
function evaluationCurves() {
  const valued = (review?.grades ?? []).filter((grade) => grade.expected !== null);
  if (!valued.length) return null;
  const curves = game.names.map(() => []);
  for (const { seat, step, expected } of valued) {
    review.is_zero_sum ? curves[0].push([step, seat ? -expected : expected]) : curves[seat].push([step, expected]);
  }
  for (const [seat, result] of Object.entries(review.results)) if (curves[seat].length) curves[seat].push(result);
  return curves;
}

function verdictOn(grade) {
  const who = [seatDot(grade.seat), `${nameOf(grade.seat)} played `, playedText(grade)];
  if (grade.played_name === grade.best_name) {
    const praise = grade.value === null ? ", as the reviewer does." : `, the best move: ${worth(grade.value, grade.played_proven)}.`;
    return [make("p", {}, ...who, praise)];
  }
  if (grade.loss === null) return [make("p", {}, ...who, `. The reviewer plays ${grade.best_name}.`)];
  const change = `from ${worth(grade.value, grade.proven)} to ${worth(grade.played_value, grade.played_proven)}`;
  const cost = grade.loss < 0.005 ? ", which loses nothing." : `${grade.mark ? `, a ${grade.mark}` : ""}: ${change}.`;
  if (!grade.scenes.length) return [make("p", {}, ...who, `${cost} The best move is `, make("b", {}, grade.best_name), ".")];
  const line = grade.line_names.slice(0, PLIES_SHOWN).map((name, ply) => {
    const button = make("button", { disabled: !grade.scenes[ply], onclick: () => showLine(grade, ply, button) }, name);
    return button;
  });
  return [make("p", {}, ...who, cost), make("div", { className: "row" }, "Better line:", ...line)];
}

function showLine(grade, ply, button) {
  const wasShown = button.ariaPressed === "true";
  for (const other of element("verdict").querySelectorAll("button")) other.ariaPressed = String(!wasShown && other === button);
  wasShown ? drawPosition() : showScene(grade.scenes[ply], grade.scenes[ply - 1] ?? game.frames[grade.step]);
}

// Colours the cells of a marked move, and those of the better one.
function markCells(box, cell, row, column) {
  for (const grade of visibleAt(step)) {
    for (const [kind, places] of Object.entries(grade.cells)) {
      if (places.some(([y, x]) => y === row && x === column)) box.classList.add(kind);
    }
  }
}

function showVerdict() {
  element("verdict").replaceChildren(...visibleAt(step).flatMap(verdictOn));
  for (const button of document.querySelectorAll("[data-step]")) button.ariaPressed = String(button.dataset.step == step);
}

function listMoves() {
  const grades = review.grades.filter(isVisible);
  const link = (grade, ...label) => {
    const button = make("button", { onclick: () => jump(grade.step) }, seatDot(grade.seat), ...label);
    button.dataset.step = grade.step;
    return button;
  };
  const costliest = grades
    .filter((grade) => grade.loss >= 0.005)
    .sort((one, other) => other.loss - one.loss)
    .slice(0, COSTLIEST)
    .map((grade) => link(grade, `Step ${grade.step}: `, playedText(grade), ` lost ${signed(grade.loss).slice(1)}; ${grade.best_name} was better`));
  const none = grades.some((grade) => grade.loss !== null) ? "No move lost anything." : "This fighter gives moves no values.";
  element("costliest").replaceChildren(...(costliest.length ? costliest : [make("p", {}, none)]));
  element("moves").replaceChildren(...grades.map((grade) => link(grade, playedText(grade))));
}
