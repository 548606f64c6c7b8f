"""What the page can ask for. A request names a recording by its key, never by a path."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from flask import Blueprint, Flask, Response, abort, current_app, request
from werkzeug.datastructures import ContentRange
from werkzeug.exceptions import HTTPException

from atb_keras.anatomy import CONTOURS
from atb_keras.errors import AtbError
from atb_keras.geometry.curve import Array
from atb_keras.io.corrections import ConflictError
from atb_keras.io.hdf5 import read_column, read_result
from atb_keras.review import edits
from atb_keras.review.guards import guard
from atb_keras.review.recording import Recording
from atb_keras.review.shelf import Shelf
from atb_keras.review.suggestions import suggest_frames
from atb_keras.review.template import template
from atb_keras.review.timeline import MEASURE_FRAMES, measure_block
from atb_keras.tracks import DOUBTFUL_BELOW

STATIC = Path(__file__).with_name("static")
# Windows' registry can give scripts a type that browsers refuse, so `mimetypes` is not asked.
TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
SOUND_PIECE_BYTES = 1 << 19

routes = Blueprint("review", __name__)


def create_app(shelf: Shelf, secret: str) -> Flask:
    """Return the application, whose page is at `/<secret>/`."""
    app = Flask(__name__, static_folder=None)
    app.config.update(MAX_CONTENT_LENGTH=edits.MAX_EDIT_BYTES, SHELF=shelf)
    guard(app, secret)
    app.register_blueprint(routes, url_prefix=f"/{secret}")
    return app


@routes.app_errorhandler(HTTPException)
def _refused(error: HTTPException) -> Response:
    return Response(error.description, error.code, mimetype="text/plain")


@routes.app_errorhandler(AtbError)
@routes.app_errorhandler(OSError)
def _failed(error: Exception) -> Response:
    status = 400 if isinstance(error, edits.MalformedEditError) else 503
    return Response(str(error).encode(errors="replace"), status, mimetype="text/plain")


@routes.get("/", defaults={"name": ""})
@routes.get("/<name>")
def _page(name: str) -> Response:
    files = {file.name: file for file in STATIC.iterdir() if file.suffix in TYPES}
    file = files.get(name or "index.html") or abort(404)
    return Response(file.read_bytes(), mimetype=TYPES[file.suffix])


@routes.get("/recordings")
def _list() -> list[dict[str, str]]:
    return [{"key": key, "name": name} for key, name in current_app.config["SHELF"].names.items()]


@routes.get("/doubts")
def _doubts() -> dict[str, int]:
    return current_app.config["SHELF"].count_doubtful()


@routes.get("/recordings/<key>")
def _facts(key: str) -> Response:
    recording = _open(key)
    notes = [*recording.origin.notes, *recording.corrections.notes()]
    try:
        sound = recording.wave is not None
    except AtbError as error:
        sound, notes = False, [*notes, str(error)]
    facts = {
        "edition": recording.edition,
        "video": recording.corrections.video,
        "size": recording.origin.size,
        "aspect": recording.aspect,
        "white": recording.pictures.white,
        "blockFrames": recording.pictures.block_frames,
        "measureFrames": MEASURE_FRAMES,
        "doubtfulBelow": DOUBTFUL_BELOW,
        "sound": sound,
        "notes": notes,
        "changes": recording.corrections.changes(),
    }
    columns = {name: read_column(recording.path, name) for name in ("confidence", "status")}
    return _packed(facts, columns | {"times": recording.times})


@routes.get("/recordings/<key>/blocks/<int:index>")
def _block(key: str, index: int) -> Response:
    recording = _open(key)
    start = _frame(recording, index * recording.pictures.block_frames)
    pixels = recording.pictures.block(start)
    model = read_result(recording.path, slice(start, start + len(pixels)))
    arrays = {"pixels": pixels, "landmarks": model.landmarks}
    for name in CONTOURS:
        curves = model.contours[name]
        arrays[name] = np.column_stack([curves.points, curves.closing])
        arrays[f"{name}Offsets"] = curves.offsets.astype(np.int32)
    decided = recording.corrections.edits(start, start + len(pixels))
    return _packed({"decisions": [edits.describe(edit) for edit in decided]}, arrays)


@routes.get("/recordings/<key>/changes/<int(max=9007199254740991):since>")
def _changes(key: str, since: int) -> list[tuple[int, int, int]]:
    return _open(key).corrections.changes(since)


@routes.put("/recordings/<key>/frames/<int:frame>")
def _save(key: str, frame: int) -> tuple[dict[str, Any], int]:
    recording = _open(key)
    try:
        body = request.get_json()
    except RecursionError:
        body = None
    if not isinstance(body, dict) or type(body.get("base")) is not int or not isinstance(body.get("video"), str):
        raise edits.MalformedEditError("an edit must hold video, base, status and shape")
    if body["video"] != recording.corrections.video:
        abort(410, f"{recording.path.name} now belongs to another video than the one that this edit was drawn on.")
    model = read_result(recording.path, slice(_frame(recording, frame), frame + 1))
    decided = edits.parse(body.get("status"), body.get("shape"), model, recording.aspect)
    recording.check_video()
    try:
        revision = recording.corrections.save(frame, decided, body["base"])
    except ConflictError:
        revision = None
    nothing = {"frame": frame, "revision": 0, "status": 0, "shape": None}
    current = next(map(edits.describe, recording.corrections.edits(frame, frame + 1)), nothing)
    return current, 200 if current["revision"] == revision else 409


@routes.get("/recordings/<key>/templates/<int:frame>")
def _template(key: str, frame: int) -> dict[str, Any]:
    recording = _open(key)
    return template(recording.path, _frame(recording, frame), recording.aspect)


@routes.get("/recordings/<key>/suggestions")
def _suggestions(key: str) -> list[int]:
    return suggest_frames(_open(key).path)


@routes.get("/recordings/<key>/phones")
def _phones(key: str) -> dict[str, Any]:
    tier = _open(key).phones()
    if tier is None:
        return {"starts": [], "ends": [], "labels": []}
    return {"starts": tier.starts.tolist(), "ends": tier.ends.tolist(), "labels": tier.labels}


@routes.get("/recordings/<key>/measures/<int:index>")
def _measures(key: str, index: int) -> Response:
    recording = _open(key)
    unit, columns = measure_block(recording.path, _frame(recording, index * MEASURE_FRAMES))
    return _packed({"unit": unit}, columns)


@routes.get("/recordings/<key>/sound")
def _sound(key: str) -> Response:
    wave = _open(key).wave or abort(404)
    if request.range is None:
        pieces = (wave.read(start, start + SOUND_PIECE_BYTES) for start in range(0, wave.size, SOUND_PIECE_BYTES))
        response = Response(pieces, mimetype="audio/wav", headers={"Content-Length": str(wave.size)})
    else:
        # Players ask for everything from here on. A short answer frees the thread, and they ask again.
        start, stop = request.range.range_for_length(wave.size) or abort(416)
        stop = min(stop, start + SOUND_PIECE_BYTES)
        response = Response(wave.read(start, stop), 206, mimetype="audio/wav")
        response.content_range = ContentRange("bytes", start, stop, wave.size)
    response.accept_ranges = "bytes"
    return response


def _open(key: str) -> Recording:
    shelf: Shelf = current_app.config["SHELF"]
    if key not in shelf.results:
        abort(404, "That recording is not among those given to `atb review`.")
    recording = shelf.open(key)
    recording.check_video(wait_s=0)
    if request.args.get("edition", recording.edition) != recording.edition:
        abort(412, "The result or its video was replaced.")
    return recording


def _frame(recording: Recording, frame: int) -> int:
    return frame if frame < len(recording) else abort(404, "The recording has no such frame.")


def _packed(facts: dict[str, Any], arrays: dict[str, Array]) -> Response:
    """Return the length of a JSON header, the header, and the arrays that it lists, each at a multiple of 8 bytes."""
    listed = [(name, array.dtype.name, array.size) for name, array in arrays.items()]
    header = json.dumps(facts | {"arrays": listed}).encode()
    parts = [len(header).to_bytes(8, "little"), header, *(array.tobytes() for array in arrays.values())]
    return Response(b"".join(part + bytes(-len(part) % 8) for part in parts), mimetype="application/octet-stream")
