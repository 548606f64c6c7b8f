"""From a video to `Tracks`, with ONNX Runtime and without TensorFlow."""
