"""A Keras network as ONNX or as a SavedModel. Every export is compared with the network as it is written."""

import io
import logging
import shutil
import tempfile
from contextlib import redirect_stdout
from os import PathLike
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import ops

from atb_keras.errors import AtbError
from atb_keras.geometry.curve import Array
from atb_keras.geometry.tracing import LOGIT_RANGE, ZERO
from atb_keras.geometry.view import VIEW_SIZE
from atb_keras.io.atomic import atomic_path
from atb_keras.networks.catalogue import NETWORKS
from atb_keras.segmenting.model import WEIGHTS, Model, import_runtime, load_model, open_session
from atb_keras.training.assembly import build_network

# The largest difference from the Keras network that an export may show, as a share of the largest logit.
TOLERANCE = 1e-3
CHECK_FRAMES = 8


def export(model: str | PathLike[str], path: str | PathLike[str], kind: str = "saved-model") -> float:
    """Write a model folder's network as `saved-model` or `onnx`. Return its largest difference in logits."""
    return {"saved-model": write_saved_model, "onnx": write_onnx}[kind](load_network(load_model(model)), Path(path))


def load_network(model: Model) -> keras.Model:
    """Return a model folder's network as a float32 Keras model."""
    if model.description["network"] not in NETWORKS:
        raise AtbError(f"{model.folder}: there is no network {model.description['network']!r}; upgrade atb-keras")
    network = build_network(model.description["network"], model.description["width"])
    try:
        network.load_weights(model.folder / WEIGHTS)
    except ValueError as error:
        raise AtbError(f"{model.folder}: the weights do not fit the network in model.json; copy it again") from error
    return network


def write_onnx(network: keras.Model, path: Path, planes: bool = False) -> float:
    """Write ONNX that takes one run of `frames`, (frames, 72, 72, channels), whichever the network.

    `planes` puts the outputs' channels before their rows and columns, as the runner wants them.
    """
    import tf2onnx

    def serve(frames: Any) -> dict[str, Any]:
        if len(network.input_shape) == 4:
            outputs = network(frames)
        else:
            outputs = {name: output[0] for name, output in network(frames[None]).items()}
        return {name: ops.transpose(output, (0, 3, 1, 2)) if planes else output for name, output in outputs.items()}

    signature = [tf.TensorSpec((None, VIEW_SIZE, VIEW_SIZE, network.input_shape[-1]), tf.float32, name="frames")]
    with atomic_path(path) as partial:
        function = tf.function(serve, autograph=False)
        graph, _ = tf2onnx.convert.from_function(function, signature, opset=18)
        for attribute in (attribute for node in graph.graph.node for attribute in node.attribute):
            # tf2onnx writes a mode that ONNX has dropped. This one is the same for enlarging by whole factors.
            if attribute.s == b"tf_half_pixel_for_nn":
                attribute.s = b"asymmetric"
        partial.write_bytes(graph.SerializeToString())
        frames = _check_frames(network)
        expected = serve(frames)
        found = open_session(partial, threads=0).run(list(expected), {"frames": frames})
        return _compare(dict(zip(expected, found, strict=True)), expected, path)


def write_saved_model(network: keras.Model, path: Path) -> float:
    """Write a SavedModel with the network's own named input and outputs, for any batch size."""
    if path.exists() and not (path.is_dir() and not any(path.iterdir())) and not (path / "saved_model.pb").exists():
        raise AtbError(f"{path}: exists and is not a SavedModel; choose a new folder")
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".partial-") as partial:
        archive = keras.export.ExportArchive()
        archive.track(network)
        signature = [tf.TensorSpec(network.input_shape, tf.float32, name="frames")]
        archive.add_endpoint("serve", lambda frames: network(frames), signature)
        archive.write_out(partial, verbose=False)
        frames = _check_frames(network)[None] if len(network.input_shape) == 5 else _check_frames(network)
        loaded = tf.saved_model.load(partial)  # its variables live only as long as this name
        difference = _compare(loaded.serve(frames), network(frames), path)
        shutil.copytree(partial, path, dirs_exist_ok=True)
    return difference


def write_int8(source: Path, path: Path, frames: Array) -> float:
    """Write an 8-bit copy of an ONNX file, calibrated on `frames`. Return the share of mask pixels that it flips.

    Its masks stay in 8 bits, as the levels that tracing takes.
    """
    import_runtime()
    import onnx
    from onnxruntime import quantization

    class Calibration(quantization.CalibrationDataReader):
        batches = iter(np.split(frames, len(frames) // CHECK_FRAMES))

        def get_next(self) -> dict[str, Array] | None:
            return next(({"frames": batch} for batch in self.batches), None)

    (head,) = (node for node in onnx.load(source).graph.node if node.op_type == "Conv" and "mask_head" in node.name)
    low, high = np.array(LOGIT_RANGE, np.float32)
    logging.disable(logging.WARNING)  # the quantiser advises a preprocessing step that changes nothing here
    try:
        with atomic_path(path) as partial, redirect_stdout(io.StringIO()):
            quantization.quantize_static(
                source,
                partial,
                Calibration(),
                activation_type=quantization.QuantType.QUInt8,
                per_channel=True,
                reduce_range=True,  # 7-bit weights cannot saturate on CPUs without VNNI
                calibrate_method=quantization.CalibrationMethod.Percentile,
                extra_options={
                    "CalibPercentile": 99.99,
                    "TensorQuantOverrides": {head.output[0]: [{"rmin": low, "rmax": high}]},
                },
            )
            quantised = onnx.load(partial)
            (last,) = (node for node in quantised.graph.node if "masks" in node.output)
            last.CopyFrom(onnx.helper.make_node("Identity", last.input[:1], last.output))
            (masks,) = (output for output in quantised.graph.output if output.name == "masks")
            masks.type.tensor_type.elem_type = onnx.TensorProto.UINT8
            onnx.save(quantised, partial, "protobuf")
    finally:
        logging.disable(logging.NOTSET)
    exact, rough = (open_session(file, threads=0).run(["masks"], {"frames": frames[:64]})[0] for file in (source, path))
    return float(np.mean((exact > 0) != (rough > ZERO)))


def _check_frames(network: keras.Model) -> Array:
    shape = (CHECK_FRAMES, VIEW_SIZE, VIEW_SIZE, network.input_shape[-1])
    return np.random.default_rng(0).random(shape, np.float32)


def _compare(found: dict[str, Any], expected: dict[str, Any], path: Path) -> float:
    truth = {name: ops.convert_to_numpy(output) for name, output in expected.items()}
    difference = max(float(np.abs(np.asarray(found[name]) - truth[name]).max()) for name in truth)
    if not difference <= TOLERANCE * max(1, *(np.abs(output).max() for output in truth.values())):
        raise AtbError(f"{path}: the export differs from the Keras network by {difference:.3g}, so it was not kept")
    return difference
