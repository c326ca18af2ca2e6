const picture = {
  cell: ({ rows, columns }) => Math.ceil(900 / Math.max(rows, columns)),
  size({ configuration }) {
    return [configuration.columns * this.cell(configuration), configuration.rows * this.cell(configuration)];
  },
  draw(pen, game, step) {
    const { columns } = game.configuration;
    const cell = this.cell(game.configuration);
    const before = game.frames[Math.max(step - 1, 0)].board;
    pen.box(0, 0, ...this.size(game), "#26324a");
    game.frames[step].board.forEach((mark, place) => {
      const [x, y] = [(place % columns + 0.5) * cell, (Math.floor(place / columns) + 0.5) * cell];
      pen.disc(x, y, 0.42 * cell, mark ? COLOURS[mark - 1] : "#fff");
      if (mark !== before[place]) pen.disc(x, y, 0.1 * cell, "#fff"); // The latest stone.
    });
  },
};
