// The page of `mrl play --browser`. The server holds the game; this only shows its `state`.
const MOST_BUTTONS = 400, POLL_MILLISECONDS = 1000;
const token = new URLSearchParams(location.search).get("token");
let state = null;
let version = null; // The server's latest, which is ahead of the state's if that could not be shown.
let earlierScene = null;
let seat = null; // The seat that asked to be shown, where people with secrets share the screen.
let selection = null; // After a click on a cell of several moves: that cell, and those moves.
let analysis = null; // The request for the analysis of this position.
let hinted = null; // The best action, once a hint is shown.
let wantsFocus = false; // Whether the keyboard was on a move's button, which a new position replaces.
let changing = null; // The request for a change that is under way.
let timer = null;

const address = (path) => `${path}?${new URLSearchParams(seat === null ? { token } : { token, seat })}`;
const isOn = (id) => element(id).ariaPressed === "true";
const isWaiting = () => state.due === null && !state.ending;
const reviewLabel = () => (state.analyst ? "Review the game" : "Replay the game");
const complain = (error) => void (element("error").textContent = error.message);

async function request(path, body) {
  const options = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(address(path), options).catch(() => {
    throw new Error("The server does not answer. Is mrl play still running?");
  });
  const answer = await response.json().catch(() => ({ error: `The server refused this (${response.status}); see the terminal.` }));
  if (answer.error) throw new Error(answer.error);
  return answer;
}

// Asks the server for a change, and shows the result. Returns whether the change was made.
async function change(path, body = {}) {
  if (changing && (path === "move" || path === "advance")) return false;
  if (changing) element("error").textContent = "This will happen as soon as the fighter has moved.";
  while (changing) await changing;
  clearTimeout(timer);
  changing = request(path, { ...body, version }).catch(complain);
  const answer = await changing;
  changing = null;
  if (!answer) return refresh(path !== "advance").then(() => false);
  element("error").textContent = "";
  show(answer, path === "advance" ? DELAY : 0);
  return true;
}

async function refresh(goesOn = true) {
  const answer = await request("state").catch(complain);
  if (answer) show(answer, goesOn ? DELAY : null);
}

// Shows a state. If fighters are to move, they are asked after `delay` milliseconds.
function show(next, delay) {
  if (state && next.version < state.version) return;
  const isNew = !state || next.version !== state.version || next.viewer !== state.viewer;
  if (isNew) {
    earlierScene = state?.viewer === next.viewer ? state.scene : null;
    [selection, analysis, hinted] = [null, null, null];
    element("advice").replaceChildren();
  }
  if (!state) fillSettings(next);
  [state, version] = [next, next.version];
  if (state.viewer === null) seat = null;
  clearTimeout(timer);
  if (isWaiting() && delay !== null && !isOn("pause")) {
    delay ? (timer = setTimeout(() => change("advance"), delay)) : change("advance"); // They think while this draws.
  }
  if (isNew) draw();
}

function draw() {
  const hadFocus = document.activeElement.closest("#buttons, #scene");
  const people = state.seats.filter((each) => each.is_person).length;
  const mover = people > 1 ? `Seat ${state.due} is to move` : "Your move";
  const status = state.ending ?? (state.due !== null ? mover : people ? "Thinking…" : "The fighters are playing");
  element("status").replaceChildren(state.due === null ? "" : seatDot(state.due), status);
  drawBoard();
  drawChoices();
  drawSeats();
  element("undo").disabled = !state.can_undo;
  element("hint").disabled = !state.choices;
  element("pause").hidden = people > 0 || Boolean(state.ending);
  element("review").hidden = !state.ending;
  element("review").textContent = reviewLabel();
  element("save").hidden = !state.can_save;
  element("save").href = address("game.json");
  drawBar();
  wantsFocus ||= Boolean(hadFocus);
  if (wantsFocus && !isWaiting()) {
    document.querySelector("#scene button, #buttons button, #review:not([hidden])")?.focus({ preventScroll: true });
    wantsFocus = false;
  }
}

// The board.

const play = (action) => change("move", { move: state.choices.moves.find((move) => move.action === action).name });
const isCandidate = (action) => !selection || selection.actions.includes(action);

function clickCell(cell, place) {
  const remaining = (cell.actions ?? []).filter(isCandidate);
  const actions = selection?.place === place ? [] : remaining.length ? remaining : (cell.actions ?? []);
  if (actions.length === 1 && remaining.length) return play(actions[0]);
  selection = actions.length ? { place, actions } : null;
  drawBoard();
  drawChoices();
}

function drawBoard() {
  if (!state.scene) {
    const reveal = make("button", { onclick: () => ((seat = state.due), refresh()) }, `I am seat ${state.due}: show my view`);
    return element("scene").replaceChildren(state.due === null ? "" : reveal);
  }
  const boxes = new Map(); // The cells of each action, which light up together.
  drawScene(element("scene"), state.scene, earlierScene, (box, cell, row, column) => {
    const [actions, place] = [(cell.actions ?? []).filter(isCandidate), `${row} ${column}`];
    for (const action of actions) boxes.has(action) ? boxes.get(action).push(box) : boxes.set(action, [box]);
    const light = (isLit) => () => actions.length === 1 && boxes.get(actions[0]).forEach((each) => each.classList.toggle("lit", isLit));
    box.classList.toggle("legal", actions.length > 0);
    box.classList.toggle("selected", selection?.place === place);
    box.classList.toggle("best", actions.includes(hinted));
    Object.assign(box, { onclick: () => clickCell(cell, place), onmouseenter: light(true), onmouseleave: light(false) });
  });
  // A dot shows where a move goes, unless the move is a whole row of cells, or a piece must be chosen first.
  for (const cells of boxes.values()) {
    if (cells.length === 1 || (selection && cells.length === 2)) cells.forEach((box) => box.classList.add("target"));
  }
}

// Buttons for the moves, or a menu for each part of a move. The text box filters a long list.

function drawChoices() {
  const { moves = [], parts = [], prompt = "" } = state.choices ?? {};
  const typed = moves.length > MOST_BUTTONS ? element("typed").value.toLowerCase() : "";
  const shown = moves.filter(({ action, name }) => isCandidate(action) && name.toLowerCase().includes(typed));
  const button = ({ action, name }) => make("button", { className: action === hinted ? "best" : "", onclick: () => play(action) }, name);
  const more = shown.length > MOST_BUTTONS ? [`and ${shown.length - MOST_BUTTONS} more; type to find them`] : [];
  element("buttons").replaceChildren(...shown.slice(0, MOST_BUTTONS).map(button), ...more);
  const menus = parts.map(([, choices]) => make("select", { onchange: writeOrders }, ...choices.map((name) => make("option", {}, name))));
  element("parts").replaceChildren(...menus.map((menu, index) => make("label", {}, `${parts[index][0]} `, menu)));
  element("parts").hidden = !parts.length;
  element("typed").placeholder = prompt && (moves.length ? "or type a move" : `type ${prompt}`);
  element("send").disabled = !state.choices;
  element("typing").hidden = Boolean(state.ending);

  function writeOrders() {
    const orders = menus.flatMap((menu, index) => (menu.selectedIndex ? [`${parts[index][0]} ${menu.value}`] : []));
    element("typed").value = orders.join("; ");
  }
}

function drawSeats() {
  const rows = state.seats.map(({ name, score }, index) =>
    make("tr", {}, make("td", {}, seatDot(index), `${index}: ${name}`), make("td", {}, score === null ? "hidden" : format(score))),
  );
  element("seats").replaceChildren(make("tr", {}, make("th", {}, "seat"), make("th", {}, "score")), ...rows);
  element("history-title").textContent = state.is_open ? "Moves" : "Your moves";
  element("history").replaceChildren(...state.history.map(({ seat, name }) => make("span", {}, seatDot(seat), name.slice(0, 60))));
  element("history").scrollTop = element("history").scrollHeight;
}

function fillSettings({ seats, strength, strengths }) {
  const own = seats.findIndex((each) => each.is_person);
  element("seat").append(...seats.map((_, index) => make("option", { selected: index === own }, index)));
  element("seat").parentElement.hidden = own < 0 || seats.length < 2;
  element("strength").append(...strengths.map((name) => make("option", { selected: name === strength }, name)));
  element("strength").parentElement.hidden = strengths.length < 2;
}

// The evaluation bar and the hint come from one analysis.

function analyse() {
  const asked = state;
  analysis ??= request("hint");
  const ifCurrent = (found) => (asked.version === state.version ? found : null);
  return analysis.then(ifCurrent, (error) => ifCurrent(error) && ((analysis = null), Promise.reject(error)));
}

async function drawBar() {
  const bar = element("bar");
  element("show-bar").hidden = !state.has_bar;
  bar.hidden = element("show-bar").hidden || !isOn("show-bar") || !state.scene || Boolean(state.ending);
  bar.classList.add("stale");
  if (!state.scene || earlierScene === null) element("evaluation").textContent = element("fill").style.height = "";
  if (bar.hidden || !state.choices) return;
  const found = await analyse().catch(() => ({ expected: null }));
  if (!found || (bar.hidden ||= found.expected === null)) return;
  const [centre, unit] = found.scale ?? [found.expected, 1];
  const share = 50 + 50 * Math.max(-1, Math.min(1, (found.expected - centre) / unit));
  Object.assign(element("fill").style, { height: `${share}%`, background: colourOf(found.seat) });
  bar.ariaValueNow = Math.round(share);
  bar.ariaValueText = element("evaluation").textContent = found.proven ?? signed(found.expected);
  bar.classList.remove("stale");
}

async function showHint() {
  element("advice").replaceChildren(make("p", {}, "Thinking…"));
  const found = await analyse().catch((error) => element("advice").replaceChildren(make("p", {}, error.message)));
  if (!found) return;
  const columns = Object.entries({
    move: ({ name }) => name,
    value: ({ value, proven, plies }) => (proven ? proven + (plies ? ` in ${plies}` : "") : value === null ? "" : signed(value)),
    policy: ({ probability }) => (probability === null ? "" : `${Math.round(100 * probability)}%`),
    line: ({ line_names: names }) => (names.length > 1 ? names.slice(0, 6).join(" ") : ""),
  }).filter(([, text]) => found.moves.some(text));
  const head = make("tr", {}, ...columns.map(([title]) => make("th", {}, title)));
  const rows = found.moves.map((move) => make("tr", {}, ...columns.map(([, text]) => make("td", {}, text(move)))));
  element("advice").replaceChildren(make("table", {}, head, ...rows), make("p", {}, `Hint by ${state.analyst}`));
  if (!state.choices.moves) return void (element("typed").value = found.moves[0].name);
  hinted = found.moves[0].action;
  drawBoard();
  drawChoices();
}

async function openReview() {
  const asked = state;
  element("review").disabled = true;
  while (asked.version === state.version) {
    const progress = await request("review", {}).catch(complain);
    if (progress && progress.done < progress.total) element("review").textContent = `Reviewing ${progress.done} of ${progress.total}`;
    else if (progress) location.assign(address("review"));
    if (!progress || progress.done === progress.total) break;
  }
  Object.assign(element("review"), { disabled: false, textContent: reviewLabel() });
}

const flip = (id) => (element(id).ariaPressed = String(!isOn(id)));
element("show-bar").ariaPressed = localStorage.getItem("bar") ?? "true";
element("show-bar").onclick = () => (localStorage.setItem("bar", flip("show-bar")), drawBar());
element("pause").onclick = () => (flip("pause"), show(state, 0));
element("hint").onclick = showHint;
element("undo").onclick = () => change("undo");
element("review").onclick = openReview;
element("typed").oninput = () => state.choices?.moves?.length > MOST_BUTTONS && drawChoices();
element("typing").onsubmit = async (event) => {
  event.preventDefault();
  if (state?.choices && (await change("move", { move: element("typed").value }))) element("typed").value = "";
};
element("settings").onsubmit = (event) => {
  event.preventDefault();
  change("new", { seat: Number(element("seat").value), strength: element("strength").value });
};
document.onkeydown = (event) => {
  if (event.key === "Escape") return document.activeElement.blur();
  const id = { h: "hint", u: "undo", e: "show-bar", r: "review", m: "typed" }[event.key.toLowerCase()];
  if (!id || event.altKey || event.ctrlKey || event.metaKey || event.target.matches("input, select")) return;
  event.preventDefault();
  id === "typed" ? element(id).focus() : element(id).hidden || element(id).click();
};

// Another tab may have moved.
setInterval(async () => {
  const answer = await request("version").catch(complain);
  if (!answer || changing || answer.version <= version) return;
  version = answer.version;
  refresh();
}, POLL_MILLISECONDS);
refresh();
