"""The pages, in headless Chromium."""

import json

import pytest
from playwright import sync_api

import mrl
from mrl import agents, environments
from mrl.environments import games
from mrl.experiments import lib
from mrl.fighters import players

HOSTILE = "</script><script>window.ran=1</script><img src=x onerror='window.ran=1'>"
PIXELS = "element('board').toDataURL() + element('scene').innerHTML"


@pytest.fixture
def page(browser):
    """A page that must raise no error, ask for nothing but files, and run no name."""
    page, problems = browser.new_page(offline=True), []
    page.on("pageerror", lambda error: problems.append(error))
    page.on("request", lambda request: request.url.startswith("file:") or problems.append(request))
    yield page
    assert not problems and page.evaluate("window.ran") is None
    page.close()


def field(count):
    return [players.named(agents.fighter("random"), HOSTILE), *["random"] * (count - 1)]


def test_a_replay_opens_in_the_viewer_that_the_folder_s_pages_share(browser, tmp_path):
    fighters = [players.named(agents.fighter("kaggle:random"), HOSTILE), "kaggle:nearest_enemy"]
    lib.battle("kaggle:planet_wars", fighters, 1, env_config={"episodeSteps": 5}, out_dir=tmp_path)
    with browser.new_page(offline=True) as page:
        page.goto((tmp_path / "games/0.html").as_uri())
        page.get_by_text("kaggle:nearest_enemy").first.wait_for()
        assert page.evaluate("window.kaggle.environment.steps.length") == 5
        assert page.evaluate("window.ran") is None
        next(tmp_path.glob("games/*.js")).unlink()
        page.reload()
        page.get_by_text("in the same folder").wait_for()


@pytest.mark.parametrize("name", games.GAMES.summaries)
def test_a_replay_steps_and_plays(page, tmp_path, name):
    lib.battle(
        name,
        field(environments.game(name).num_seats),
        1,
        env_config={"episodeSteps": 5},
        out_dir=tmp_path,
    )
    page.goto((tmp_path / "games/0.html").as_uri())
    counter, start = page.locator("#counter"), page.evaluate(PIXELS)
    assert HOSTILE in page.inner_text("#seats")
    for key, step in (
        ("ArrowRight", 1),
        ("End", 4),
        ("ArrowRight", 4),
        ("ArrowLeft", 3),
        ("Home", 0),
    ):
        page.keyboard.press(key)
        assert counter.inner_text() == f"{step} / 4"
        assert (page.evaluate(PIXELS) == start) == (step == 0)
    page.fill("#slider", "3")
    page.click("#play")
    sync_api.expect(counter).to_have_text("4 / 4", timeout=20_000)
    assert page.inner_text("#play") == "Play" and "DONE" in page.inner_text("#seats")
    page.keyboard.press("Space")
    page.keyboard.press("Space")
    assert page.inner_text("#play") == "Play" and counter.inner_text() != "4 / 4"


def test_a_stone_is_drawn_where_it_fell_also_in_a_notebook(page):
    environment = environments.make("connectx", record=True)
    environment.reset()
    environment.step([2, 0])
    page.set_content(environment.table.episode()._repr_html_())
    frame = page.wait_for_selector("iframe").content_frame()
    frame.fill("#slider", "1")
    cells = frame.locator(".cell")
    assert frame.locator(".piece").count() == cells.nth(37).locator(".piece").count() == 1
    colour = frame.locator(".piece").evaluate("piece => piece.style.background")
    assert colour == "rgb(31, 119, 180)" and frame.locator("#seats td").nth(3).inner_text() == "c"


def test_a_card_game_s_replay_is_seen_from_any_seat(page, example, tmp_path):
    example("kuhn")
    lib.battle("kuhn", field(2), 1, out_dir=tmp_path)
    page.goto((tmp_path / "games/0.html").as_uri())
    page.keyboard.press("ArrowRight")
    first, second = page.inner_text("#scene").split()[1:3]
    for seat, cards in ("0", f"{first} ?"), ("1", f"? {second}"), ("", f"{first} {second}"):
        page.select_option("#viewer", seat)
        assert page.inner_text("#scene").startswith(f"Cards: {cards}")
        assert (page.locator("#seats td").nth(3).inner_text() in ("pass", "bet")) == (seat != "1")


@pytest.mark.parametrize(
    "damage",
    [{"grid": {"cells": [[{"seat": 5}]]}}, {"grid": 1}, {"views": [{"text": ""}]}, {"moves": []}],
)
def test_a_transcript_that_no_page_could_draw_is_refused(example, tmp_path, damage):
    example("pig")
    lib.battle("pig", field(2), 1, out_dir=tmp_path)
    content = json.loads((path := tmp_path / "games/0.json").read_text())
    content["steps"][1] |= damage
    path.write_text(json.dumps(content))
    with pytest.raises(mrl.UsageError, match="is no transcript"):
        lib.replaying.load(path)


def test_a_tournament_page_ranks_and_links(page, tmp_path):
    lib.tournament("connectx", [*field(2), "negamax"], 10, out_dir=tmp_path)
    page.goto((tmp_path / "report.html").as_uri())
    assert page.locator(".cross tr").nth(1).inner_text().split() == ["negamax", "100%", "100%"]
    dots = [dot.bounding_box()["x"] for dot in page.locator(".track b").all()]
    assert dots[0] > dots[1] >= dots[2] and HOSTILE in page.inner_text(".ratings")
    page.click("text=Game 20:")
    assert "negamax" in page.inner_text("#seats")
