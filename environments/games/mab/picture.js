// Each arm fills with its hidden chance of paying, and has a dot for each seat that just pulled it.
const picture = {
  size: () => [1000, 1000],
  draw(pen, game, step) {
    const { banditCount, sampleResolution } = game.configuration;
    const side = Math.ceil(Math.sqrt(banditCount));
    const cell = 1000 / side;
    const corner = (arm) => [(arm % side) * cell, Math.floor(arm / side) * cell];
    const frame = game.frames[step];
    frame.thresholds.forEach((threshold, arm) => {
      const [x, y] = corner(arm);
      const filled = 0.92 * cell * Math.min(threshold / sampleResolution, 1);
      pen.box(x + 0.04 * cell, y + 0.04 * cell, 0.92 * cell, 0.92 * cell, "#f2f4f8");
      pen.box(x + 0.04 * cell, y + 0.96 * cell - filled, 0.92 * cell, filled, "#e6cf8b");
      pen.text(arm, x + 0.1 * cell, y + 0.2 * cell, 0.22 * cell, "#566", "left");
    });
    frame.lastActions.forEach((arm, seat) => {
      if (arm === null || arm >= banditCount) return;
      const [x, y] = corner(arm);
      const share = (seat + 0.5) / frame.lastActions.length;
      pen.disc(x + (0.1 + 0.8 * share) * cell, y + 0.62 * cell, 0.19 * cell, COLOURS[seat]);
    });
  },
};
