"""A model folder, and running its network with ONNX Runtime."""

import hashlib
import json
import os
from dataclasses import dataclass
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any

from atb_keras.errors import AtbError
from atb_keras.geometry.curve import Array
from atb_keras.geometry.tracing import to_levels
from atb_keras.io.hashing import file_hash
from atb_keras.segmenting.contract import Contract

FORMAT_VERSION = 1
DESCRIPTION, WEIGHTS, CARD = "model.json", "network.weights.h5", "README.md"
ONNX, ONNX_INT8 = "network.onnx", "network.int8.onnx"
BUNDLED = "bundled"
BUNDLED_FOLDER = Path(__file__).parents[1] / "pretrained" / "compact"


@dataclass(frozen=True, eq=False)
class Model:
    """A checked model folder. `description` is its `model.json`."""

    folder: Path
    description: dict[str, Any]
    contract: Contract
    identity: dict[str, Any]  # what a result records about the model that made it

    @property
    def digest(self) -> str:
        """A hash of all that decides the network's outputs."""
        return self.identity["digest"]

    def run(self, frames: Array) -> dict[str, Array]:
        """Return the network's outputs for (frames, 72, 72, channels), on the calling thread. The masks are levels."""
        session = _session(self.folder, self.digest, ONNX_INT8 in self.description["files"])
        names = ["masks", "heat"] if self.contract.landmarks else ["masks"]
        outputs = dict(zip(names, session.run(names, {"frames": frames}), strict=True))
        return outputs if outputs["masks"].dtype == "uint8" else outputs | {"masks": to_levels(outputs["masks"])}


def load_model(name: str | PathLike[str] = BUNDLED) -> Model:
    """Open a model folder, or the bundled one. It holds only JSON and arrays, so no code from it is run."""
    folder = BUNDLED_FOLDER if str(name) == BUNDLED else Path(name).resolve()
    if not (folder / DESCRIPTION).is_file():
        raise AtbError(f"{name}: no {DESCRIPTION} there; give the folder of a finished `atb train`, or `{BUNDLED}`")
    try:
        description = json.loads((folder / DESCRIPTION).read_bytes())
        if description["format_version"] > FORMAT_VERSION:
            raise AtbError(f"{name}: written in model format {description['format_version']}; upgrade atb-keras")
        model = described_model(folder, description)
        hashes = {file: description["files"][file] for file in (WEIGHTS, ONNX, *description["files"])}
    except (ValueError, KeyError, TypeError) as error:
        raise AtbError(f"{folder / DESCRIPTION}: damaged ({error!r}); copy the model again") from error
    for file, expected in hashes.items():
        path = folder / file
        if file not in (WEIGHTS, ONNX, ONNX_INT8) or not path.is_file() or file_hash(path) != expected:
            raise AtbError(f"{path}: missing, or not the file that was trained; copy the model again")
    return model


def described_model(folder: Path, description: dict[str, Any]) -> Model:
    """Return the model that a `model.json` describes, without looking at its files."""
    contract = Contract(**description["contract"] | {"context_s": tuple(description["contract"]["context_s"])})
    essence = [description[key] for key in ("files", "contract", "network", "width")]
    identity = {
        "name": BUNDLED if folder == BUNDLED_FOLDER else folder.name,
        "digest": hashlib.sha256(json.dumps(essence).encode()).hexdigest()[:16],
        "clips": description["data"]["clips"],
        "speakers": description["data"]["speakers"],
    }
    return Model(folder, description, contract, identity)


def import_runtime() -> Any:
    """Import ONNX Runtime with its telemetry off."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    return onnxruntime


def open_session(path: Path, threads: int = 1, providers: tuple[str, ...] = ("CPUExecutionProvider",)) -> Any:
    """Load an ONNX file. One thread suits segmenting, which runs whole windows side by side; 0 is every core."""
    runtime = import_runtime()
    options = runtime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    return runtime.InferenceSession(path, options, providers=list(providers))


@cache
def _session(folder: Path, digest: str, quantised: bool) -> Any:
    """Return one session a model. `digest` is here so that a folder that is trained again is loaded again."""
    if "CUDAExecutionProvider" in import_runtime().get_available_providers():
        return open_session(folder / ONNX, providers=("CUDAExecutionProvider", "CPUExecutionProvider"))
    return open_session(folder / (ONNX_INT8 if quantised else ONNX))
