// A position is its text, one character to a cell, with long lines folded.
const WIDE = 22, TALL = 36, MARGIN = 24, FOLD = 60;
const linesOf = (frame) =>
  frame.text.trimEnd().split("\n").flatMap((line) => line.match(new RegExp(`.{1,${FOLD}}`, "gu")) ?? [""]);
const most = (size) => game.frames.reduce((top, frame) => Math.max(top, size(linesOf(frame))), 0);
const COLUMNS = most((lines) => lines.reduce((top, line) => Math.max(top, [...line].length), 18));
const ROWS = most((lines) => lines.length);

const picture = {
  scoreName: "score",
  size: () => [2 * MARGIN + WIDE * COLUMNS, 2 * MARGIN + TALL * ROWS],
  draw(pen, game, step) {
    pen.box(0, 0, ...this.size(), "#f4f6f9");
    linesOf(game.frames[step]).forEach((line, row) =>
      [...line].forEach((letter, column) =>
        pen.text(letter, MARGIN + WIDE * (column + 0.5), MARGIN + TALL * (row + 0.5), 27, "#1c2330"),
      ),
    );
  },
};
