const picture = {
  scoreName: "length",
  score: (frame, seat) => frame.geese[seat].length,
  cell: ({ rows, columns }) => Math.ceil(990 / Math.max(rows, columns)),
  size({ configuration }) {
    return [configuration.columns * this.cell(configuration), configuration.rows * this.cell(configuration)];
  },
  draw(pen, game, step) {
    const { rows, columns } = game.configuration;
    const cell = this.cell(game.configuration);
    const centre = (place) => [(place % columns + 0.5) * cell, (Math.floor(place / columns) + 0.5) * cell];
    const frame = game.frames[step];
    for (let place = 0; place < rows * columns; place++) {
      const [x, y] = centre(place);
      pen.box(x - 0.48 * cell, y - 0.48 * cell, 0.96 * cell, 0.96 * cell, "#e9eef5");
    }
    for (const place of frame.food) pen.text("★", ...centre(place), 0.7 * cell, "#b8860b");
    frame.geese.forEach((goose, seat) => {
      goose.slice(1).forEach((place, n) => {
        const [from, to] = [centre(goose[n]), centre(place)];
        // Neighbours across an edge are joined by a stub that leaves the board on each side.
        const way = to.map((end, axis) => (Math.abs(end - from[axis]) > 1.5 * cell ? -1 : 1) * Math.sign(end - from[axis]) * cell);
        pen.line([from, [from[0] + way[0], from[1] + way[1]]], 0.5 * cell, COLOURS[seat]);
        pen.line([to, [to[0] - way[0], to[1] - way[1]]], 0.5 * cell, COLOURS[seat]);
      });
      if (goose.length) {
        pen.disc(...centre(goose[0]), 0.4 * cell, COLOURS[seat]);
        pen.disc(...centre(goose[0]), 0.13 * cell, "#fff");
      }
    });
  },
};
