// The arms from above and in front. A target turns green while the hand is in it.
const picture = {
  scoreName: "return",
  cell: [200, 190],
  columns: (game) => Math.ceil(Math.sqrt(game.frames[0].arms.length)),
  size(game) {
    const columns = this.columns(game);
    return [columns * this.cell[0], Math.ceil(game.frames[0].arms.length / columns) * this.cell[1]];
  },
  draw(pen, game, step) {
    const { orbit, depth, radius } = game.configuration;
    const [width, height] = this.cell;
    const scale = 48;
    pen.box(0, 0, ...this.size(game), "#f2f4f8");
    game.frames[step].arms.forEach((numbers, arm) => {
      const left = (arm % this.columns(game)) * width;
      const top = Math.floor(arm / this.columns(game)) * height;
      const place = ([x, y, z]) => [left + width / 2 + scale * x, top + 70 + scale * (0.5 * z - 0.87 * y)];
      const [elbow, hand, target] = [0, 3, 6].map((at) => numbers.slice(at, at + 3).map((n) => n / 100));
      const ring = Array.from({ length: 37 }, (_, n) => (n * Math.PI) / 18);
      pen.line(ring.map((angle) => place([orbit * Math.cos(angle), -depth, orbit * Math.sin(angle)])), 1, "#c5ccd8");
      const earned = game.frames[step].returns[arm];
      const isPaid = step > 0 && earned > game.frames[step - 1].returns[arm];
      pen.disc(...place(target), scale * radius, isPaid ? "#7fd18b" : "#f0b9a8");
      pen.line([[0, 0, 0], elbow, hand].map(place), 5, "#44506a");
      pen.disc(...place([0, 0, 0]), 7, "#1c2330");
      pen.disc(...place(elbow), 5, "#1c2330");
      pen.disc(...place(hand), 6, COLOURS[0]);
      pen.text(earned.toFixed(1), left + 12, top + 20, 18, "#566", "left");
    });
  },
};
