"""The speed baseline: a textbook U-Net (64 to 1,024 channels, 31 M parameters, 4.7 GMAC) with random weights."""

import statistics
import time
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from atb_keras.segmenting.model import open_session

SHAPE = (8, 1, 80, 80)
LEVELS = (64, 128, 256, 512)


def write_unet(path: Path) -> None:
    nodes, weights, rng = [], [], np.random.default_rng(0)

    def node(kind: str, *inputs: str, **attributes: object) -> str:
        nodes.append(helper.make_node(kind, inputs, [f"x{len(nodes)}"], **attributes))
        return nodes[-1].output[0]

    def kernel(*shape: int) -> str:
        values = rng.standard_normal(shape, np.float32) * np.float32(np.sqrt(2 / np.prod(shape[1:])))
        weights.append(numpy_helper.from_array(values, f"w{len(weights)}"))
        return weights[-1].name

    def block(x: str, before: int, after: int) -> str:
        for channels in (before, after):
            x = node("Relu", node("Conv", x, kernel(after, channels, 3, 3), pads=[1] * 4))
        return x

    x, channels, skips = "frames", 1, []
    for level in LEVELS:
        skips.append(block(x, channels, level))
        x, channels = node("MaxPool", skips[-1], kernel_shape=[2, 2], strides=[2, 2]), level
    x = block(x, channels, 2 * channels)
    for level in reversed(LEVELS):
        enlarged = node("ConvTranspose", x, kernel(2 * level, level, 2, 2), strides=[2, 2])
        x = block(node("Concat", enlarged, skips.pop(), axis=1), 2 * level, level)
    x = node("Conv", x, kernel(3, LEVELS[0], 1, 1))
    ends = [
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)]
        for name, shape in (("frames", SHAPE), (x, None))
    ]
    graph = helper.make_graph(nodes, "unet", *ends, weights)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=9), path)


def network_fps(path: Path, shape: tuple[int, ...]) -> float:
    """Return the median frames a second of a network alone, on every core."""
    session, frames = open_session(path, threads=0), {"frames": np.random.default_rng(0).random(shape, np.float32)}
    times = []
    for _ in range(15):
        started = time.perf_counter()
        session.run(None, frames)
        times.append(time.perf_counter() - started)
    return shape[0] / statistics.median(times)


def baseline_fps(scratch: Path) -> float:
    write_unet(scratch / "unet.onnx")
    return network_fps(scratch / "unet.onnx", SHAPE)
