// Halite is a pale square, a shipyard a large one, and a ship a disc that fills with its cargo.
const picture = {
  scoreName: "bank",
  score: (frame, seat) => frame.players[seat][0],
  cell: ({ size }) => Math.ceil(1000 / size),
  size({ configuration }) {
    return Array(2).fill(configuration.size * this.cell(configuration));
  },
  draw(pen, game, step) {
    const { size, maxCellHalite } = game.configuration;
    const cell = this.cell(game.configuration);
    const centre = (place) => [(place % size + 0.5) * cell, (Math.floor(place / size) + 0.5) * cell];
    const square = (place, share, colour) => {
      const [x, y] = centre(place);
      pen.box(x - (share * cell) / 2, y - (share * cell) / 2, share * cell, share * cell, colour);
    };
    const frame = game.frames[step];
    pen.box(0, 0, ...this.size(game), "#111a2c");
    frame.halite.forEach((amount, place) => {
      square(place, 0.96, "#18233a");
      square(place, 0.8 * Math.sqrt(Math.min(amount / Math.max(maxCellHalite, 1), 1)), "#6f86a8");
    });
    frame.players.forEach(([, yards], seat) => {
      for (const place of Object.values(yards)) {
        square(place, 1, COLOURS[seat]);
        square(place, 0.6, "#111a2c");
      }
    });
    frame.players.forEach(([, , ships], seat) => {
      for (const [place, cargo] of Object.values(ships)) {
        pen.disc(...centre(place), 0.4 * cell, "#fff");
        pen.disc(...centre(place), 0.36 * cell, COLOURS[seat]);
        pen.disc(...centre(place), 0.26 * cell * Math.sqrt(Math.min(cargo / 1000, 1)), "#fff");
      }
    });
  },
};
