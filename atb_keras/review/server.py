"""Serve the page on loopback until the user stops it."""

import logging
import socket
import sys
from collections.abc import Callable
from contextlib import suppress

import waitress

from atb_keras.errors import AtbError
from atb_keras.review.app import create_app
from atb_keras.review.edits import MAX_EDIT_BYTES
from atb_keras.review.guards import user_secret
from atb_keras.review.shelf import Shelf

HOST = "127.0.0.1"
# A browser keeps unsaved work by port, so a command that is run again should come back to the same one.
USUAL_PORTS = range(8642, 8662)
THREADS = 8
# A seek decodes hundreds of packets, and after each waits this long for a thread that is busy with measures.
SWITCH_INTERVAL_S = 0.0001


def serve(shelf: Shelf, port: int | None, announce: Callable[[str], None]) -> None:
    """Answer requests until Ctrl+C. `announce` gets the page's address as soon as it can be opened."""
    secret = user_secret()
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    sys.setswitchinterval(SWITCH_INTERVAL_S)
    with _listen(port) as listener:
        app = create_app(shelf, secret)
        server = waitress.create_server(app, sockets=[listener], threads=THREADS, max_request_body_size=MAX_EDIT_BYTES)
        announce(f"http://{HOST}:{listener.getsockname()[1]}/{secret}/")
        server.run()


def _listen(port: int | None) -> socket.socket:
    for candidate in USUAL_PORTS if port is None else [port]:
        with suppress(OSError):
            return socket.create_server((HOST, candidate))
    raise AtbError(f"port {candidate} is in use or not allowed; choose another with --port")
