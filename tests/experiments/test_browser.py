"""`mrl play --browser`: games by clicks, what the server tells a page, and whom it answers."""

import contextlib
import functools
import http.client
import json
import random
import re
import signal
import subprocess
import sys
import threading
import types
import urllib.parse

import psutil
import pytest
from playwright import sync_api

import mrl
from mrl import agents, environments, interfaces
from mrl.experiments import lib
from mrl.experiments.browser import server as server_lib
from mrl.experiments.browser import session
from mrl.experiments.lib import contests, tables
from mrl.fighters import players
from tests import rules
from tests.experiments.test_pages import HOSTILE

pytestmark = pytest.mark.long
expect = sync_api.expect
SEARCH = "mcts:simulations=30"


def serving(env, fighters, seed=0, analyst=SEARCH, port=0, **config):
    def start():
        make = functools.partial(tables.make, env, config, None)
        lineup = list(map(contests.named_fighter, fighters))
        return session.Session(make(), make, lineup, analyst and agents.fighter(analyst), seed)

    return server_lib.Server(start, port)


def fetch(server, path, body=None, headers=(), query=None):
    """Returns the status and the text of the answer to one request."""
    address = urllib.parse.urlsplit(server.address)
    with contextlib.closing(http.client.HTTPConnection(address.netloc)) as connection:
        target = f"/{path}?{address.query if query is None else query}"
        sent = {"Content-Type": "application/json", **dict(headers)}
        connection.request(
            "GET" if body is None else "POST", target, body and json.dumps(body), sent
        )
        response = connection.getresponse()
        return response.status, response.read().decode()


def change(server, path, **body):
    return fetch(server, path, {"version": server.session.version, **body})


@pytest.fixture
def visit(browser):
    """Opens a server's page, which must raise no error, load nothing else and run no text."""
    pages, problems = [], []

    def open_page(server, width=1100):
        page, origin = browser.new_page(), server.address.partition("?")[0]
        page.set_viewport_size({"width": width, "height": 800})
        page.on("pageerror", lambda error: problems.append(error))
        page.on("request", lambda sent: sent.url.startswith(origin) or problems.append(sent))
        page.goto(server.address)
        pages.append(page)
        settle(page)
        return page

    yield open_page
    assert not problems
    for page in pages:
        assert page.evaluate("window.ran") is None
        page.close()


def settle(page, after=0):
    """Waits until a person is to move, or the game is over, in a later version than `after`."""
    page.wait_for_function(f"() => state?.version > {after} && !isWaiting()", polling=10)


def act(page, action):
    version = page.evaluate("state.version")
    action()
    settle(page, version)


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


@pytest.mark.parametrize(
    ("env", "seats", "width", "config"),
    [
        ("connectx", 2, 1100, {}),
        ("othello", 2, 375, {}),
        ("kuhn", 2, 375, {}),
        ("hungry_geese", 4, 1100, {"episodeSteps": 30}),
        ("openspiel:tic_tac_toe", 2, 375, {}),
    ],
)
def test_a_whole_game_by_clicks(visit, example, tmp_path, env, seats, width, config):
    example("othello"), example("kuhn")
    rng, count = random.Random(0), 0
    with serving(env, ["human", *["random"] * (seats - 1)], **config) as server:
        page = visit(server, width)
        has_grid = page.locator(".grid").count() > 0
        assert has_grid == (env in ("connectx", "othello", "hungry_geese"))
        targets = page.locator(".cell.legal" if has_grid else "#buttons button")
        start = page.evaluate("state.scene")
        act(page, targets.first.click)
        assert page.evaluate("state.scene") != start
        act(page, page.locator("#undo").click)
        assert page.evaluate("state.scene") == start
        expect(page.locator("#evaluation")).to_have_text(re.compile(r"\d"))
        page.click("#hint")
        best = page.locator("#advice td").first.inner_text()
        expect(page.locator("#buttons .best")).to_have_text(best)
        assert fits(page)
        while not page.evaluate("state.ending"):
            act(page, targets.nth(rng.randrange(targets.count())).click)
            count += 1
        with page.expect_download() as download:
            page.click("#save")
        download.value.save_as(path := tmp_path / "game.json")
        grades = lib.review(path, SEARCH)
        assert sum(grade.seat == 0 for grade in grades) == count
        page.click("#review")
        expect(page.locator("#moves button")).to_have_count(len(grades), timeout=60_000)
        page.locator("#moves button").last.click()
        assert grades[-1].played_name in page.inner_text("#verdict") and fits(page)
        assert page.locator("#chart polyline").first.get_attribute("points")


def test_a_review_shows_the_blunder_and_plays_the_better_line(visit):
    with serving("tictactoe", ["human", "human"], analyst="negamax:depth=9") as server:
        for move in "b2", "b1", "a1", "c3", "a3", "a2", "c1":
            change(server, "move", move=move)
        page = visit(server)
        page.keyboard.press("r")
        page.locator("#costliest button").first.click()
        assert "b1??, a blunder: from 0.00 to a proven loss" in page.inner_text("#verdict")
        assert page.locator(".cell").nth(1).get_attribute("class") == "cell played"
        assert page.locator(".piece").count() == 1
        page.locator("#verdict button").first.click()
        assert page.locator(".piece").count() == 2


def test_the_keyboard_is_enough_and_a_wrong_move_loses_nothing(visit):
    with serving("connectx", ["human", "negamax"]) as server:
        page, keys = visit(server), lambda *each: [page.keyboard.press(key) for key in each]
        keys("m", "d", "d", "Enter")
        expect(page.locator("#error")).to_contain_text("'dd' is not a legal move. Did you mean d?")
        act(page, lambda: keys("Backspace", "Enter"))
        assert page.locator(".piece").count() == 2 and page.inner_text("#error") == ""
        act(page, lambda: keys("Shift+Tab", "Enter"))  # The last move's button.
        act(page, lambda: keys("Enter"))  # The focus is back on the buttons, at the first.
        assert page.locator("#history span").all_inner_texts()[::2] == ["d", "g", "a"]
        act(page, lambda: keys("u"))
        assert page.locator(".piece").count() == 4
        keys("e", "h")
        expect(page.locator("#advice table")).to_be_visible()
        expect(page.locator("#bar")).to_be_hidden()


def test_a_reload_and_a_second_tab_show_the_same_game_and_a_new_one_has_its_settings(visit):
    with serving("connectx", ["human", "negamax"]) as server:
        first, second = visit(server), visit(server)
        stale = {"version": server.session.version, "move": "a"}
        act(first, first.locator("#buttons button").first.click)
        assert fetch(server, "move", stale)[0] == 409
        expect(second.locator(".piece")).to_have_count(2)
        first.reload()
        expect(first.locator(".piece")).to_have_count(2)
        second.select_option("#seat", "1"), second.select_option("#strength", "beginner")
        act(second, second.locator("#new").click)
        assert second.evaluate("[state.viewer, state.strength]") == [1, "beginner"]
        assert second.locator(".piece").count() == 1


def test_a_beginner_is_weaker_than_the_same_fighter_at_full_strength():
    def losses(strength):
        """Returns how often a perfect fighter loses to the hints of another."""
        count = 0
        for _ in range(15):
            games.new_game(0, strength)
            while not (state := games.state(0))["ending"]:
                if state["due"] is None:
                    games.advance(0)
                else:
                    games.move(0, games.hint(0)["moves"][0]["name"])
            count += "human" in state["ending"]
        return count

    perfect = "negamax:depth=9"
    with serving("tictactoe", ["human", perfect], analyst=perfect) as server:
        games = server.session
        assert losses("full") == 0 < losses("beginner")


def test_a_piece_moves_by_two_clicks_and_a_fleet_by_menus(visit):
    with serving("openspiel:chess", ["random", "human"], analyst="random") as server:
        page = visit(server)
        cell = lambda name: page.locator(".cell").nth(8 * (8 - int(name[1])) + ord(name[0]) - 97)  # noqa: E731
        cell("g1").click()
        assert page.locator("#buttons button").all_inner_texts() == ["Nf3", "Nh3"]
        act(page, cell("f3").click)
        assert (cell("g1").inner_text(), cell("f3").inner_text()) == ("", "♘")
    with serving("halite", ["human"], analyst=None, players=1) as server:
        page = visit(server)
        page.select_option("#parts select", "CONVERT")
        act(page, page.locator("#send").click)
        assert "banks 4,500" in page.inner_text("#scene") and "⌂" in page.inner_text(".piece")


def test_people_who_share_the_screen_see_their_cards_in_turn(visit, example):
    example("kuhn")
    with serving("kuhn", ["human", "human"]) as server:
        page = visit(server)
        for seat, cards in (0, r"[JQK] \?"), (1, r"\? [JQK]"):
            assert "Cards" not in page.inner_text("main")
            assert (
                "Cards" not in fetch(server, "state", query=f"{token(server)}&seat={1 - seat}")[1]
            )
            page.click(f"text=I am seat {seat}")
            expect(page.locator("#scene")).to_contain_text(re.compile(cards))
            act(page, page.locator("#buttons button").nth(1 - seat).click)
        page.click("#review")
        expect(page.locator("#scene")).to_contain_text(re.compile("Cards: [JQK] [JQK]"))
        page.select_option("#viewer", "1")
        expect(page.locator("#scene")).to_contain_text(re.compile(r"Cards: \? [JQK]"))
        assert page.locator("#moves button").all_inner_texts()[0].startswith("pass")


def token(server):
    return urllib.parse.urlsplit(server.address).query


@pytest.mark.parametrize(
    ("env", "move", "config"),
    [
        ("sneak", "0", {}),
        ("kuhn", "pass", {}),
        ("openspiel:leduc_poker", "Call", {}),
        ("mab", "arm 0", {"banditCount": 2, "episodeSteps": 5}),
    ],
)
def test_nothing_that_is_sent_depends_on_what_the_seat_cannot_know(example, env, move, config):
    """Games in which the seat has observed the same must have sent the page the same bytes."""
    environments.register("sneak")(rules.Sneak), example("kuhn")
    sent_by_knowledge, truths = {}, set()
    for seed in range(14):
        with serving(env, ["human", "random"], seed, **config) as server:
            table, sent = server.session._table, [fetch(server, "")]
            known = [table.observe(0).observation.tobytes()]
            sent += [fetch(server, path) for path in ("state", "hint", "review", "game.json")]
            sent += [change(server, "move", move="?"), change(server, "move", move=move)]
            while (table.acting() and 0 not in table.acting()) or server.session._chosen:
                sent.append(change(server, "advance"))
            if table.acting():
                known.append(table.observe(0).observation.tobytes())
                truth = table.game.pack(table.states).tobytes()
                sent += [fetch(server, "hint"), change(server, "undo"), fetch(server, "version")]
                assert sent_by_knowledge.setdefault(tuple(known), sent) == sent
                truths.add(truth)
            assert [status for status, _ in sent[:7]] == [200, 200, 200, 409, 409, 409, 200]
    assert len(truths) > len(sent_by_knowledge) > 0


def test_a_page_loads_while_a_fighter_thinks_and_survives_a_fault_in_the_rules(visit):
    has_begun, may_move = threading.Event(), threading.Event()

    def view(self, state, seat):
        return str(1 / (state[0] - 8))

    def slow(observation):
        has_begun.set()
        may_move.wait(30)
        return 0

    environments.register("faulty")(type("Faulty", (rules.Nim,), {"view": view, "hides": False}))
    with serving("faulty", ["human", slow]) as server:
        page = visit(server)
        page.locator("#buttons button").first.click()
        has_begun.wait(30)
        page.reload()
        expect(page.locator("#status")).to_have_text("Thinking…")
        may_move.set()
        expect(page.locator("#error")).to_contain_text("ZeroDivisionError")
        page.reload()
        expect(page.locator("#error")).to_contain_text("ZeroDivisionError")
        page.click("#new")
        expect(page.locator("#scene")).to_have_text("0.5")


def test_an_oracle_gives_no_hints(example):
    example("kuhn")
    with serving("kuhn", ["human", "mcts:oracle=True"], analyst=None) as server:
        assert json.loads(fetch(server, "state")[1])["analyst"] == "mcts"
    with pytest.raises(mrl.UsageError, match="oracle"):
        serving("kuhn", ["human", "random"], analyst="mcts:oracle=True").__enter__()
    environments.register("secret")(rules.Secret)
    with serving("secret", ["human", "mcts:oracle=True"], analyst=None) as server:
        status, text = fetch(server, "hint")
        assert status == 409 and "There are no hints" in text


def test_only_the_printed_address_is_answered():
    with serving("tictactoe", ["human", "random"]) as server:
        port, move = urllib.parse.urlsplit(server.address).port, {"version": 1, "move": "a1"}
        for path, body in ("", None), ("state", None), ("review", None), ("move", move):
            for query in "", "token=", "token=%C3%A9", token(server)[:-1], "launch=":
                assert fetch(server, path, body, query=query)[0] == 403
            for origin in "http://example.invalid", "null", f"http://127.0.0.1:{port + 1}":
                assert fetch(server, path, body, {"Origin": origin})[0] == 403
            assert fetch(server, path, body, {"Host": f"example.invalid:{port}"})[0] == 400
        assert fetch(server, "move", [1])[0] == 400
        assert change(server, "new", seat=2, strength="full")[0] == 409
        assert change(server, "new", seat=0, strength=["x"])[0] == 409
        assert server.session.version == 1
        launch = f"launch={server._launch_key}"
        assert [fetch(server, "", query=launch)[0] for _ in range(2)] == [302, 403]
        own = {"Origin": f"http://localhost:{port}", "Host": f"localhost:{port}"}
        assert fetch(server, "move", move, own)[0] == 200
        with pytest.raises(mrl.UsageError, match=f"cannot use port {port}"):
            serving("tictactoe", ["human", "random"], port=port).__enter__()


@pytest.mark.parametrize("has_grid", [False, True])
def test_a_game_s_text_stays_text(visit, has_grid):
    grid = interfaces.Grid([[interfaces.Cell(HOSTILE, 0)]], [HOSTILE], [HOSTILE], HOSTILE)
    members = {
        "hides": False,
        "render": lambda self, state: HOSTILE,
        "action_name": lambda self, state, action: f"{action} {HOSTILE}",
        "grid_view": lambda self, state, seat: grid if has_grid else None,
    }
    environments.register("hostile")(type("Hostile", (rules.Nim,), members))
    opponent = players.named(agents.fighter("random"), HOSTILE)
    with serving("hostile", ["human", opponent], stones=5) as server:
        page = visit(server)
        page.click("#hint")
        expect(page.locator("#advice")).to_contain_text(HOSTILE)
        while not page.evaluate("state.ending"):
            act(page, page.locator("#buttons button").last.click)
        assert HOSTILE in page.text_content("#scene") and HOSTILE in page.inner_text("#seats")
        page.click("#review")
        expect(page.locator("#verdict")).to_contain_text(HOSTILE)
        assert page.locator("img").count() == 0


def test_the_command_prints_a_loopback_address_and_stops_cleanly():
    flags = "--browser", "--env=hungry_geese", "--fighter=human", "--fighter=greedy"
    line = [sys.executable, "-m", "mrl.experiments", "play", *flags]
    with subprocess.Popen(line, stdout=subprocess.PIPE, text=True) as process:
        try:
            address = re.search(r"http://\S+", process.stdout.readline())[0]
            (listener,) = psutil.Process(process.pid).net_connections()
            assert listener.laddr == ("127.0.0.1", urllib.parse.urlsplit(address).port)
            state = json.loads(fetch(types.SimpleNamespace(address=address), "state")[1])
            assert [seat["name"] for seat in state["seats"]] == ["human", *["greedy"] * 3]
        finally:
            process.send_signal(signal.SIGINT)
        assert process.wait(10) == 0
