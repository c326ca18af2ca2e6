"""The local web server of `mrl play --browser`. It answers only the page whose address it printed.

One thread does all the work on the game, since neither rules nor fighters are safe in several.
"""

import contextlib
import functools
import logging
import os
import secrets
import socket
import sys
import threading
import webbrowser
from collections.abc import Callable
from concurrent import futures
from typing import Any

from mrl.base import errors, lazy
from mrl.experiments.browser import session as session_lib
from mrl.process import interrupts
from mrl.reports import pages

flask = lazy.require("flask", "browser")
serving = lazy.require("werkzeug.serving", "browser")

_HOST = "127.0.0.1"
_MAX_REQUEST_BYTES = 1 << 20
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'unsafe-inline'; "
    "style-src 'unsafe-inline'; connect-src 'self'; img-src data:; form-action 'none'; "
    "base-uri 'none'; frame-ancestors 'none'",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class Server:
    """Serves one `Session` on loopback, from entering this context until leaving it.

    Args:
        start: Makes the session.
        port: The port, or 0 for any free one.
        delay: The seconds for which the page shows each of several moves of fighters.

    Attributes:
        address: The page's address, which holds the token that every request needs.
    """

    def __init__(self, start: Callable[[], session_lib.Session], port: int = 0, delay: float = 0):
        self._start, self._port, self._delay = start, port, delay
        self._token, self._launch_key = secrets.token_urlsafe(24), secrets.token_urlsafe(24)
        self._latest: tuple[int | None, dict[str, Any]] = None, {}  # A seat, and its last state.
        self._worker = futures.ThreadPoolExecutor(1)
        self._hint_is_stale, self._is_closing = threading.Event(), threading.Event()

    def __enter__(self) -> "Server":
        with contextlib.ExitStack() as stack:
            try:
                listener = stack.enter_context(socket.create_server((_HOST, self._port)))
            except OSError as error:
                cause = os.strerror(error.errno or 0)
                raise errors.UsageError(f"cannot use port {self._port}: {cause}") from None
            stack.callback(self._worker.shutdown)
            stack.callback(self._is_closing.set)
            self.session = self._run(self._start)
            stack.callback(self._worker.submit, self.session.close)
            logging.getLogger("werkzeug").setLevel(logging.ERROR)  # Its log would show the token.
            server = serving.make_server(_HOST, 0, self._app(), threaded=True, fd=listener.fileno())
            threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
            stack.callback(server.shutdown)
            self._origin = f"http://{_HOST}:{listener.getsockname()[1]}"
            self.address = f"{self._origin}/?token={self._token}"
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: Any) -> None:
        self._hint_is_stale.set()
        self._stack.close()

    def open_browser(self) -> None:
        """Opens the page. Other users can read a command line, so it gets a key that works once."""
        address = f"{self._origin}/?launch={self._launch_key}"
        threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()

    def _run(self, work: Callable[[], Any], cancel: threading.Event | None = None) -> Any:
        """Returns the result of some work, which the game's thread does unless it is cancelled."""

        def cancellable() -> Any:
            with interrupts.cancelled_by(cancel or self._is_closing):
                try:
                    return work()
                except interrupts.StopRequested:
                    raise session_lib.RefusedError("The game has moved on.") from None

        return self._worker.submit(cancellable).result()

    def _guard(self) -> Any:
        """Refuses a request for another host, from another origin, or without the token."""
        request = flask.request
        own = f"http://{request.host}"  # This refuses a host that is not among the trusted ones.
        if request.headers.get("Origin", own) != own:
            flask.abort(403, "This page comes from another origin.")
        if _is_same(request.args.get("launch", ""), self._launch_key):
            self._launch_key = secrets.token_urlsafe(24)
            return flask.redirect(self.address)
        if not _is_same(request.args.get("token", ""), self._token):
            flask.abort(403, "Open the whole address that mrl play printed, with its token.")

    def _change(self, what: str) -> Any:
        """Applies a page's request if that page is up to date, and returns the new state."""
        given, seat, session = flask.request.get_json(), _seat(), self.session
        if not isinstance(given, dict):
            flask.abort(400)
        changes: dict[str, Callable[[], None]] = {
            "move": lambda: session.move(seat, str(given.get("move"))),
            "advance": lambda: session.advance(seat),
            "undo": session.undo,
            "new": lambda: session.new_game(given.get("seat"), given.get("strength")),
        }

        def apply() -> dict[str, Any]:
            self._hint_is_stale.clear()
            if given.get("version") == session.version or what == "new":
                changes[what]()
            elif what != "advance":
                raise session_lib.RefusedError("The game has moved on; this is its position now.")
            self._latest = seat, session.state(seat)
            return self._latest[1]

        self._hint_is_stale.set()  # A move does not wait for the evaluation bar.
        return self._run(apply)

    def _state(self) -> Any:
        """Returns the state for a page, without waiting for a fighter that is thinking."""
        seat, (shown_to, state) = _seat(), self._latest
        is_current = seat == shown_to and state.get("version") == self.session.version
        return state if is_current else self._run(lambda: self.session.state(seat))

    def _failure(self, error: errors.Error) -> Any:
        """Answers with an error. That of a game or a fighter may tell what a seat cannot know."""
        if isinstance(error, session_lib.RefusedError):
            return {"error": str(error)}, 409
        print(f"mrl play: {error}", file=sys.stderr)
        is_public = self.session.hides_nothing
        return {"error": str(error) if is_public else "An error occurred; see the terminal."}, 500

    def _app(self) -> Any:
        app, session = flask.Flask(__name__, static_folder=None), self.session
        app.config.update(TRUSTED_HOSTS=[_HOST, "localhost"], MAX_CONTENT_LENGTH=_MAX_REQUEST_BYTES)
        app.before_request(self._guard)
        app.after_request(_with_headers)
        app.register_error_handler(errors.Error, self._failure)

        def hint() -> Any:
            return self._run(functools.partial(session.hint, _seat()), self._hint_is_stale)

        def review_page() -> str:
            while (review := session.review()).page is None:
                review.advance()
            return review.page

        def record() -> Any:
            headers = {"Content-Disposition": 'attachment; filename="game.json"'}
            return self._run(session.record), headers | {"Content-Type": "application/json"}

        page = pages.render("play.html", title=session.title, delay=self._delay)
        routes: dict[str, Callable[..., Any]] = {
            "GET /": lambda: page,
            "GET /version": lambda: {"version": session.version},
            "GET /state": self._state,
            "GET /hint": hint,
            "GET /review": lambda: self._run(review_page),
            "GET /game.json": record,
            "POST /review": lambda: self._run(lambda: session.review().advance()),
            "POST /<any(move, advance, undo, new):what>": self._change,
        }
        for route, view in routes.items():
            method, rule = route.split(" ", 1)
            app.add_url_rule(rule, route, view, methods=[method])
        return app


def _is_same(given: str, secret: str) -> bool:
    return secrets.compare_digest(given.encode(errors="replace"), secret.encode())


def _seat() -> int | None:
    return flask.request.args.get("seat", type=int)


def _with_headers(response: Any) -> Any:
    response.headers.update(_HEADERS)
    return response


def serve(
    start: Callable[[], session_lib.Session],
    port: int,
    delay: float,
    announce: Callable[[str], Any],
) -> int:
    """Serves a session until Ctrl-C, and returns its number of games."""
    with Server(start, port, delay) as server, contextlib.suppress(KeyboardInterrupt):
        announce(f"Play at {server.address}\nCtrl-C stops the server.")
        has_screen = sys.platform != "linux" or os.environ.keys() & {"DISPLAY", "WAYLAND_DISPLAY"}
        if has_screen and os.isatty(1):
            server.open_browser()
        threading.Event().wait()
    return server.session.games
