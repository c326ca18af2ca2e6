"""Times a move in the page of `mrl play --browser`, from the click to the opponent's drawn reply.

The opponent is `random`, which takes no time to think. The evaluation bar is on, and its search by
`mcts` is still running at most clicks. The time ends with the first frame after the reply.
"""

from benchmarks import harness  # isort: skip

import re
import shutil
import signal
import subprocess
import sys

import numpy as np
from playwright import sync_api

MOVES = 100
GAMES = "connectx", "othello", "kuhn", "hungry_geese", "openspiel:chess"
TIMED_CLICK = """async (share) => {
  const until = async (isDone) => { while (!isDone()) await new Promise(requestAnimationFrame); };
  const click = async (button) => {
    const version = state.version;
    button.click();
    await until(() => state.version > version && !isWaiting());
  };
  while (state.ending) await click(element("new"));
  await new Promise((resolve) => setTimeout(resolve, 50));
  const [buttons, started] = [element("buttons").children, performance.now()];
  await click(buttons[Math.floor(share * buttons.length)]);
  return state.ending ? null : performance.now() - started;
}"""


def reply_times(browser, env):
    plugins = [f"--plugin=mrl.examples.{env}"] * (env in ("othello", "kuhn"))
    flags = "--browser", f"--env={env}", "--fighter=human", "--fighter=random", "--seed=0", *plugins
    line = [sys.executable, "-m", "mrl.experiments", "play", *flags]
    with subprocess.Popen(line, stdout=subprocess.PIPE, text=True) as server:
        try:
            with browser.new_page() as page:
                page.goto(re.search(r"http://\S+", server.stdout.readline())[0])
                page.wait_for_selector("#buttons button")
                times = [
                    page.evaluate(TIMED_CLICK, x) for x in np.random.default_rng(0).random(MOVES)
                ]
        finally:
            server.send_signal(signal.SIGINT)
    return [each for each in times if each is not None]


if __name__ == "__main__":
    with sync_api.sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for name in GAMES:
            times = reply_times(chromium, name)
            harness.check(f"{name}: median milliseconds", np.median(times), ceiling=100)
            harness.check(f"{name}: 95th percentile", np.percentile(times, 95), ceiling=100)
    harness.finish()
