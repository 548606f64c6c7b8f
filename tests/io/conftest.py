from dataclasses import replace
from fractions import Fraction

import av
import numpy as np
import pydicom
import pytest
from pydicom.uid import ExplicitVRLittleEndian, MRImageStorage, generate_uid

from atb_keras.geometry.view import compose, invert, transform
from atb_keras.phantom import synthesize


@pytest.fixture(scope="session")
def talking_head():
    return synthesize(frames=20)


@pytest.fixture(scope="session")
def frames(talking_head):
    """20 frames of 68 × 64, so that no two axes can be swapped unseen."""
    return np.ascontiguousarray(talking_head[0].frames()[:, :, :64])


@pytest.fixture(scope="session")
def truth(talking_head):
    return talking_head[1].take(slice(0, 20, 4))


@pytest.fixture(scope="session")
def moved():
    """Return tracks as they would be for frames of another size, under a (2, 3) transform."""

    def move(tracks, affine, size):
        affine = np.array(affine, float)
        return replace(
            tracks,
            contours={name: curves.transformed(affine) for name, curves in tracks.contours.items()},
            landmarks=transform(affine, tracks.landmarks).astype(np.float32),
            views=compose(tracks.views, invert(affine)).astype(np.float32),
            origin=replace(tracks.origin, size=size),
        )

    return move


@pytest.fixture(scope="session")
def write_video():
    def write(path, frames, codec="ffv1", pix_fmt="gray", rate=25, stamps=None, options=None, prepare=None, **muxing):
        path.parent.mkdir(parents=True, exist_ok=True)
        with av.open(f"file:{path}", "w", options=muxing) as container:
            stream = container.add_stream(codec, rate, options=options or {})
            stream.codec_context.height, stream.codec_context.width = frames.shape[1:]
            stream.codec_context.pix_fmt, stream.codec_context.thread_count = pix_fmt, 1
            if stamps is not None:
                stream.codec_context.time_base = Fraction(1, 1000)
            if prepare:
                prepare(stream)
            for number, pixels in enumerate(frames):
                if pixels.dtype == np.uint8:
                    frame = av.VideoFrame.from_ndarray(np.dstack([pixels] * 3), "rgb24")
                else:
                    frame = av.VideoFrame.from_ndarray(pixels, "gray16le")
                frame.pts = number if stamps is None else stamps[number]
                container.mux(stream.encode(frame.reformat(format=pix_fmt, threads=1)))
            container.mux(stream.encode())
        return path

    return write


@pytest.fixture(scope="session")
def write_dicom():
    def write(path, pixels, series=1, photometric="MONOCHROME2", syntax=None, **tags):
        data = pydicom.Dataset()
        data.file_meta = pydicom.dataset.FileMetaDataset()
        data.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
        data.SOPClassUID, data.SOPInstanceUID = MRImageStorage, generate_uid()
        data.SeriesNumber, data.SeriesInstanceUID = series, f"1.2.3.{series}"
        data.PatientName, data.PatientID, data.SeriesDescription = "Secret^Person", "SECRET123", "Secret speaks"
        data.set_pixel_data(pixels, photometric, pixels.itemsize * 8)
        data.update(tags)
        if syntax and syntax.is_compressed:
            data.compress(syntax)
        elif syntax:
            data.file_meta.TransferSyntaxUID = syntax
        path.parent.mkdir(parents=True, exist_ok=True)
        data.save_as(path, enforce_file_format=True)
        return path

    return write
