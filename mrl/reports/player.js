// Steps through `game.frames`. A frame is a scene for `board.js`, unless a game's own script defines `picture`:
//   size(game): [width, height];  draw(pen, game, step);  and optionally
//   score(frame, seat) with its `scoreName`, where the reward says too little.
// A frame with hidden information also has each seat's scene in `views`.
const last = game.frames.length - 1;
const score = picture?.score ?? ((frame, seat) => frame.rewards[seat]);
const scoreName = picture?.scoreName ?? "reward";
let step = 0;
let timer = null;
let viewer = null; // The seat whose view is shown, or null for all cards open.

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

// The chart shows a review's evaluation, or else the scores.
const evaluation = evaluationCurves();
const scoreCurve = (seat) => game.frames.map((frame, n) => [n, score(frame, seat)]).filter(([, value]) => value !== null);
const curves = evaluation ?? game.names.map((_, seat) => scoreCurve(seat));
const LEFT = 52, WIDTH = 360, TOP = 10, HEIGHT = 155;
const chartX = (n) => LEFT + (WIDTH * n) / Math.max(last, 1);

function shape(tag, attributes, text = "") {
  const made = document.createElementNS(element("chart").namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.textContent = text;
  return element("chart").appendChild(made);
}

function drawChart() {
  const shown = curves.map((curve, seat) => (viewer === null || seat === viewer ? curve : []));
  const [centre, unit] = (evaluation && review.scale) || [0, 0];
  const values = shown.flat().map(([, value]) => value);
  const low = values.reduce((a, b) => Math.min(a, b), centre - unit);
  const high = values.reduce((a, b) => Math.max(a, b), unit ? centre + unit : low + 1);
  const y = (value) => TOP + (HEIGHT * (high - value)) / (high - low);
  element("chart").replaceChildren();
  for (const value of [low, (low + high) / 2, high]) {
    shape("path", { d: `M${LEFT} ${y(value)}h${WIDTH}`, stroke: "#dde" });
    shape("text", { x: LEFT - 8, y: y(value) + 4, "text-anchor": "end" }, format(Number(value.toFixed(6)) + 0));
  }
  shape("text", { x: LEFT, y: 185 }, "step 0");
  shape("text", { x: LEFT + WIDTH, y: 185, "text-anchor": "end" }, last);
  shape("path", { id: "cursor", stroke: "#1c2330" });
  shown.forEach((curve, seat) => {
    const points = curve.map(([n, value]) => `${chartX(n)},${y(value)}`).join(" ");
    shape("polyline", { points, fill: "none", stroke: colourOf(seat), "stroke-width": 2, "stroke-linejoin": "round" });
  });
  for (const grade of evaluation ? review.grades.filter((each) => each.mark && each.expected !== null && isVisible(each)) : []) {
    const value = review.is_zero_sum && grade.seat ? -grade.expected : grade.expected;
    const size = grade.mark === "mistake" ? 3.5 : 5.5;
    shape("circle", { cx: chartX(grade.step), cy: y(value), r: size, fill: colourOf(grade.seat), stroke: "#1c2330" });
  }
}

function showScene(scene, before, decorate) {
  [element("board").hidden, element("scene").hidden] = [true, false];
  drawScene(element("scene"), scene, before, decorate);
}

function drawPosition() {
  const [frame, before] = [game.frames[step], game.frames[step - 1]];
  if (viewer !== null && frame.views) return showScene(frame.views[viewer], before?.views?.[viewer], markCells);
  if (!picture) return showScene(frame, before, markCells);
  [element("board").hidden, element("scene").hidden] = [false, true];
  [element("board").width, element("board").height] = picture.size(game);
  picture.draw(penFor(element("board")), game, step);
}

const rows = game.names.map((name, seat) => {
  const row = element("seats").insertRow();
  row.insertCell().append(seatDot(seat), name);
  element("viewer").append(make("option", { value: seat }, `what seat ${seat} (${name}) saw`));
  return [row.insertCell(), row.insertCell(), row.insertCell()];
});

function show(wanted) {
  step = Math.max(0, Math.min(last, wanted));
  const frame = game.frames[step];
  drawPosition();
  element("cursor").setAttribute("d", `M${chartX(step)} ${TOP - 5}v${HEIGHT + 10}`);
  rows.forEach(([points, status, action], seat) => {
    const isKnown = viewer === null || viewer === seat || !frame.views;
    points.textContent = isKnown || step === last ? format(score(frame, seat)) : "";
    status.textContent = frame.statuses[seat];
    action.textContent = isKnown ? frame.actions[seat].slice(0, 60) : "";
  });
  if (review) showVerdict();
  element("slider").value = step;
  element("counter").textContent = `${step} / ${last}`;
  if (step === last) pause();
}

function chooseViewer() {
  viewer = element("viewer").value === "" ? null : Number(element("viewer").value);
  drawChart();
  if (review) listMoves();
  show(step);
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

element("score-name").textContent = scoreName;
element("chart-title").textContent = !evaluation
  ? `Each seat's ${scoreName}`
  : review.is_zero_sum
    ? `Evaluation for seat 0 (${game.names[0]})`
    : "Evaluation: each seat's expected result";
element("viewing").hidden = !game.frames.some((frame) => frame.views);
element("viewer").onchange = chooseViewer;
element("slider").max = last;
element("slider").oninput = (event) => jump(Number(event.target.value));
element("play").onclick = toggle;
element("back").onclick = () => jump(step - 1);
element("forward").onclick = () => jump(step + 1);
element("chart").onclick = (event) => {
  const { x } = new DOMPoint(event.clientX, event.clientY).matrixTransform(element("chart").getScreenCTM().inverse());
  jump(Math.round(((x - LEFT) / WIDTH) * last));
};
document.onkeydown = (event) => {
  const to = { ArrowLeft: step - 1, ArrowRight: step + 1, Home: 0, End: last }[event.key];
  const isTaken = event.target.matches(event.key === " " ? "button, select" : "select");
  if (event.altKey || event.ctrlKey || event.metaKey || isTaken || (to === undefined && event.key !== " ")) return;
  event.preventDefault();
  to === undefined ? toggle() : jump(to);
};
chooseViewer();
