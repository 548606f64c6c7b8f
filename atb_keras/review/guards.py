"""Who may talk to the server: this user's browser, on this machine, from our own page."""

import re
import secrets
from pathlib import Path

import click
from flask import Flask, Response, abort, request

from atb_keras.io.atomic import atomic_path

# Any port will do, since an SSH tunnel changes it. A foreign name that resolves to loopback will not.
LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d{1,5})?")
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def user_secret() -> str:
    """Return the part of the address that keeps a shared computer's other users out.

    It is kept among the user's settings, so that a page left open can save again once the server is restarted.
    """
    path = Path(click.get_app_dir("atb-keras")) / "review-secret"
    secret = secrets.token_hex(16)
    try:
        if path.exists() and re.fullmatch(rb"[0-9a-f]{32}", kept := path.read_bytes()):
            return kept.decode("ascii")
        with atomic_path(path) as partial:
            partial.touch(mode=0o600)
            partial.write_text(secret, encoding="ascii")
    except OSError:
        pass  # with a read-only home the secret lasts for this run
    return secret


def guard(app: Flask, secret: str) -> None:
    """Make `app` refuse foreign hosts, foreign pages, and addresses without the secret."""

    @app.before_request
    def refuse_strangers() -> None:
        host = request.headers.get("Host", "")
        if not LOOPBACK.fullmatch(host):
            abort(403, "This server answers to 127.0.0.1 and localhost only.")
        if request.headers.get("Origin", f"http://{host}") != f"http://{host}":
            abort(403, "This server answers to its own page only.")
        if not secrets.compare_digest(request.path.split("/")[1].encode(), secret.encode()):
            abort(403, "Open the whole address that `atb review` printed.")

    @app.after_request
    def add_headers(response: Response) -> Response:
        response.headers.update(HEADERS)
        return response
