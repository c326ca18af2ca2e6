// Steps through `game.frames`. A game's own script defines `picture`:
//   size(game): [width, height];  draw(pen, game, step);  and optionally
//   score(frame, seat) with its `scoreName`, where the reward says too little.
// Text from the game goes through `textContent` or the canvas, and never into HTML.
const COLOURS = ["#1f77b4", "#ff7f0e", "#2ca02c", "#d62728", "#9467bd", "#8c564b", "#e377c2", "#17becf"];
const element = (id) => document.getElementById(id);
const last = game.frames.length - 1;
const score = picture.score ?? ((frame, seat) => frame.rewards[seat]);
let step = 0;
let timer = null;

// A few strokes that every picture needs.
function penFor(canvas) {
  const context = canvas.getContext("2d");
  return {
    box(x, y, width, height, colour) {
      context.fillStyle = colour;
      context.fillRect(x, y, width, height);
    },
    disc(x, y, radius, colour) {
      context.fillStyle = colour;
      context.beginPath();
      context.arc(x, y, radius, 0, 2 * Math.PI);
      context.fill();
    },
    line(points, width, colour) {
      Object.assign(context, { strokeStyle: colour, lineWidth: width, lineCap: "round", lineJoin: "round" });
      context.beginPath();
      points.forEach(([x, y]) => context.lineTo(x, y));
      context.stroke();
    },
    text(words, x, y, size, colour, textAlign = "center") {
      Object.assign(context, { fillStyle: colour, font: `${size}px system-ui, sans-serif`, textAlign, textBaseline: "middle" });
      context.fillText(words, x, y);
    },
  };
}

const digits = (value) => (Math.abs(value) < 1 ? { maximumSignificantDigits: 2 } : { maximumFractionDigits: 1 });
const format = (value) => (value === null ? "none" : value.toLocaleString("en", digits(value)));
const curves = game.names.map((_, seat) => game.frames.map((frame) => score(frame, seat)));
const values = curves.flat().filter((value) => value !== null);
const low = values.reduce((a, b) => Math.min(a, b), 0);
const high = values.reduce((a, b) => Math.max(a, b), low + 1);

function drawScores() {
  const pen = penFor(element("scores"));
  const x = (n) => 110 + (770 * n) / Math.max(last, 1);
  const y = (value) => 430 - (400 * (value - low)) / (high - low);
  pen.box(0, 0, 900, 480, "#fff");
  for (const value of [low, (low + high) / 2, high]) {
    pen.line([[x(0), y(value)], [880, y(value)]], 1, "#dde");
    pen.text(format(value), 100, y(value), 22, "#566", "right");
  }
  pen.text("step 0", x(0), 460, 22, "#566", "left");
  pen.text(last, 880, 460, 22, "#566", "right");
  curves.forEach((curve, seat) => {
    pen.line(curve.flatMap((value, n) => (value === null ? [] : [[x(n), y(value)]])), 3, COLOURS[seat]);
  });
  pen.line([[x(step), 20], [x(step), 440]], 2, "#1c2330");
}

const rows = game.names.map((name, seat) => {
  const row = element("seats").insertRow();
  const dot = document.createElement("i");
  dot.style.background = COLOURS[seat];
  row.insertCell().append(dot, name);
  return [row.insertCell(), row.insertCell(), row.insertCell()];
});

function show(wanted) {
  step = Math.max(0, Math.min(last, wanted));
  const frame = game.frames[step];
  [element("board").width, element("board").height] = picture.size(game);
  picture.draw(penFor(element("board")), game, step);
  drawScores();
  rows.forEach(([points, status, action], seat) => {
    points.textContent = format(curves[seat][step]);
    status.textContent = frame.statuses[seat];
    action.textContent = frame.actions[seat];
  });
  element("slider").value = step;
  element("counter").textContent = `${step} / ${last}`;
  if (step === last) pause();
}

function pause() {
  clearInterval(timer);
  timer = null;
  element("play").textContent = "Play";
}

function toggle() {
  if (timer !== null) return pause();
  if (step === last) show(0);
  timer = setInterval(() => show(step + 1), Math.max(30, Math.min(500, 40000 / (last + 1))));
  element("play").textContent = "Pause";
}

function jump(wanted) {
  pause();
  show(wanted);
}

element("score-name").textContent = picture.scoreName ?? "reward";
element("slider").max = last;
element("slider").oninput = (event) => jump(Number(event.target.value));
element("play").onclick = toggle;
document.onkeydown = (event) => {
  const to = { ArrowLeft: step - 1, ArrowRight: step + 1, Home: 0, End: last }[event.key];
  if (event.altKey || event.ctrlKey || event.metaKey || (to === undefined && event.key !== " ")) return;
  event.preventDefault();
  to === undefined ? toggle() : jump(to);
};
show(0);
