// The latest rounds, newest on top, with each round's winner filled in.
const picture = {
  signs: ["rock", "paper", "scissors", "Spock", "lizard"],
  scoreName: "lead",
  score: (frame, seat) => (seat ? 0 - frame.reward : frame.reward),
  size: () => [900, 700],
  draw(pen, game, step) {
    pen.box(0, 0, 900, 700, "#f2f4f8");
    if (step === 0) pen.text("Nothing played yet", 450, 350, 40, "#566");
    for (let round = step, y = 20; round > 0 && y < 640; round--) {
      const height = round === step ? 170 : 60;
      const gain = game.frames[round].reward - game.frames[round - 1].reward;
      pen.text(round, 450, y + height / 2, 28, "#566");
      game.frames[round].actions.forEach((sign, seat) => {
        const won = (seat ? -gain : gain) > 0;
        pen.box(20 + 500 * seat, y, 360, height, won ? COLOURS[seat] : "#fff");
        pen.text(this.signs[sign] ?? "invalid", 200 + 500 * seat, y + height / 2, 20 + height / 4, won ? "#fff" : COLOURS[seat]);
      });
      y += height + 10;
    }
  },
};
