"""TensorBoard scalars and pictures of a run."""

from pathlib import Path
from typing import Any

import cv2
import keras
import numpy as np
import tensorflow as tf
from keras import ops

from atb_keras.geometry.curve import Array
from atb_keras.training.examples import Examples

PICTURES = 4
PICTURE_SIDE = 288
LABEL_COLOUR, PREDICTION_COLOUR = (86, 180, 233), (230, 159, 0)


class Monitor(keras.callbacks.Callback):
    """Writes each epoch's logs, and its predictions for a few of the examples `shown`."""

    def __init__(self, folder: Path, shown: Examples) -> None:
        super().__init__()
        self.writer = tf.summary.create_file_writer(str(folder))
        self.records = np.array(shown.records[shown.spread(PICTURES if shown.samples.ndim == 1 else 1)])

    def on_epoch_end(self, epoch: int, logs: dict[str, Any]) -> None:
        logits = ops.convert_to_numpy(self.model.network(self.records["frames"].astype(np.float32))["masks"])
        records, logits = self.records.ravel(), logits.reshape(-1, *logits.shape[-3:])
        pictures = [_picture(records[i], logits[i]) for i in range(0, len(records), len(records) // PICTURES)]
        with self.writer.as_default(step=epoch + 1):
            for name, value in logs.items():
                tf.summary.scalar(name, value)
            tf.summary.image("labels in blue, predictions in orange", np.hstack(pictures)[None])
        self.writer.flush()


def _picture(record: Array, logits: Array) -> Array:
    def enlarged(image: Array) -> Array:
        return cv2.resize(image.astype(np.float32), (PICTURE_SIDE, PICTURE_SIDE))

    frame = record["frames"][..., (record["frames"].shape[-1] - 1) // 2]
    picture = cv2.cvtColor(cv2.convertScaleAbs(enlarged(frame), alpha=220), cv2.COLOR_GRAY2RGB)
    for masks, colour in ((enlarged(record["masks"]) > 127, LABEL_COLOUR), (enlarged(logits) > 0, PREDICTION_COLOUR)):
        for mask in cv2.split(masks.view(np.uint8)):
            cv2.drawContours(picture, cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0], -1, colour)
    return picture
