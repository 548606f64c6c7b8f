"""`atb review`."""

from pathlib import Path
from typing import Any

import click

from atb_keras.cli.terminal import counted, say

EXISTING = click.Path(exists=True, path_type=Path)


@click.command()
@click.argument("results", metavar="RESULT...", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--video", type=EXISTING, help="Where the video is now, or a folder of videos, if it has moved.")
@click.option("--audio", type=EXISTING, help="A sound file, or a folder of them, to play in place of the video's.")
@click.option(
    "--audio-offset", type=float, default=0.0, metavar="SECONDS", help="Make sound and phones this much later."
)
@click.option("--textgrid", type=EXISTING, help="A TextGrid or .trans file, or a folder of them, for the timeline.")
@click.option("--tier", help="The tier to show, if not the phones.")
@click.option(
    "--port", type=click.IntRange(0, 65535), help="The port on 127.0.0.1.  [default: the first free from 8642]"
)
@click.option("--no-browser", is_flag=True, help="Only print the page's address.")
def review(results: tuple[Path, ...], port: int | None, no_browser: bool, **extras: Any) -> None:
    """Look, listen and correct in a browser.

    RESULT is a file that `atb segment` wrote, or a folder of them. Each correction is saved at once beside its
    result, and every other command then uses it.

    \b
    Examples:
      atb review out/video.atb.h5
      atb review out/ --textgrid alignments/
    """
    import threading
    import webbrowser

    from atb_keras.errors import AtbError
    from atb_keras.review.recording import Extras
    from atb_keras.review.server import serve
    from atb_keras.review.shelf import Shelf

    shelf = Shelf(results, Extras(**extras))
    opened = failed = False
    for key, path in shelf.results.items():
        if opened and path.exists():
            continue  # the page reports on it when it is chosen
        try:
            shelf.open(key).corrections.changes()
            opened = True
        except AtbError as error:
            say(f"Error: {error}")
            failed = True
    if not opened:
        raise SystemExit(1)

    def announce(address: str) -> None:
        click.echo(address)
        say(f"Reviewing {counted(len(shelf.results), 'recording')} at the address above.")
        say("Leave this running while you work in the browser, and then press Ctrl+C here.")
        if not no_browser:  # in a thread, since some browsers return only when they are closed
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()

    serve(shelf, port, announce)
    raise SystemExit(int(failed))
