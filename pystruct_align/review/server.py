"""The web server: on the loopback address, for whoever has its token, and for nothing but one session."""

import logging
import secrets
from base64 import b64encode
from functools import lru_cache
from importlib.resources import files
from math import inf, nan
from typing import Any

from ..extras import require
from ..io import Cue, fill_page
from .session import Change, Session

_HOST = "127.0.0.1"
_WIDEST = 4096  # pixels of a backdrop
_SCRIPTS = ("order.js", "saving.js", "editor.js")


def make_server(session: Session, port: int) -> tuple[Any, str]:
    """Return a server that listens but does not yet serve, and the page's address."""
    serving = require("werkzeug.serving", "review")
    logging.getLogger("werkzeug").setLevel(logging.ERROR)  # each request would print the token
    token = secrets.token_urlsafe(24)
    server = serving.make_server(_HOST, port, make_app(session, token), threaded=True)
    return server, f"http://{_HOST}:{server.port}/{token}/"


def make_app(session: Session, token: str) -> Any:
    """Every address starts with the token. A cookie would also go to other servers on this computer."""
    flask = require("flask", "review")
    request = flask.request
    app = flask.Flask(__name__, static_folder=None)
    app.config.update(TRUSTED_HOSTS=[_HOST, "localhost"], MAX_CONTENT_LENGTH=20_000_000)
    nonce = secrets.token_urlsafe()
    scripts = [files(__package__).joinpath(name).read_text("utf-8") for name in _SCRIPTS]
    page = fill_page("\n".join(scripts), nonce)
    one = f"/{token}/recordings/<int(max={len(session.work.names) - 1}):index>"
    backdrop_of = lru_cache(maxsize=4)(session.work.backdrop)

    @app.before_request
    def admit() -> None:
        has_token = secrets.compare_digest(request.path.split("/")[1].encode(), token.encode())
        if not has_token or request.origin not in (None, f"http://{request.host}"):
            flask.abort(403, "Open the address that pystruct-align printed.")

    @app.after_request
    def confine(response: Any) -> Any:
        response.headers["Content-Security-Policy"] = (
            f"default-src 'none'; script-src 'nonce-{nonce}'; style-src 'nonce-{nonce}'; img-src data:; "
            "media-src 'self'; connect-src 'self'; base-uri 'none'; frame-ancestors 'none'"
        )
        response.headers["Cross-Origin-Resource-Policy"] = "same-origin"
        response.headers["Referrer-Policy"] = "same-origin"
        response.headers["X-Content-Type-Options"] = "nosniff"
        response.headers["Cache-Control"] = "no-cache"
        return response

    # A page gives up a change that is refused, and tries again after any other failure.
    app.register_error_handler(ValueError, lambda error: ({"error": str(error)}, 409))
    app.register_error_handler(OSError, lambda error: ({"error": error.strerror or str(error)}, 507))
    app.add_url_rule(f"/{token}/", "page", lambda: page)
    app.add_url_rule(f"/{token}/status", view_func=session.status)
    app.add_url_rule(f"/{token}/overview", view_func=session.overview)
    app.add_url_rule(one, view_func=session.recording)

    @app.post(one)
    def correct(index: int) -> Any:
        try:
            changes = {int(line): _change(change) for line, change in request.json.items()}
        except (AttributeError, KeyError, TypeError):
            raise ValueError("The request holds no corrections.") from None
        session.correct(index, changes)
        return {}

    @app.get(f"{one}/media")
    def media(index: int) -> Any:
        playable = session.work.track(index).media or flask.abort(404)
        return flask.send_file(playable.make().absolute(), playable.media_type, download_name="recording")

    @app.get(f"{one}/backdrop")
    def backdrop(index: int) -> Any:
        width = min(max(int(request.args["width"]), 1), _WIDEST)
        start = float(request.args["start"])
        end = max(float(request.args["end"]), start)
        found = backdrop_of(index)
        return {"names": found.names, "ink": b64encode(found.picture(start, end, width).tobytes()).decode()}

    return app


def _change(change: dict[str, Any]) -> Change:
    return Change(_correction(change["before"]), _correction(change["after"]))


def _correction(fields: dict[str, Any]) -> Cue:
    if fields.get("missing"):
        return Cue("", missing=True)
    cue = Cue("", float(fields.get("start", nan)), float(fields.get("end", nan)))
    if cue.start >= cue.end or not all(0 <= time < inf for time in cue.times):
        raise ValueError("A line must end after it starts, within the recording.")
    return cue
