const picture = {
  size: () => [900, 900],
  draw(pen, game, step) {
    for (const at of [300, 600]) {
      pen.line([[at, 20], [at, 880]], 10, "#26324a");
      pen.line([[20, at], [880, at]], 10, "#26324a");
    }
    game.frames[step].board.forEach((mark, place) => {
      const [x, y] = [(place % 3) * 300 + 150, Math.floor(place / 3) * 300 + 150];
      if (mark === 1) {
        for (const slant of [-80, 80]) pen.line([[x - 80, y - slant], [x + 80, y + slant]], 28, COLOURS[0]);
      } else if (mark === 2) {
        pen.disc(x, y, 100, COLOURS[1]);
        pen.disc(x, y, 72, "#fff");
      }
    });
  },
};
