"""NumPy, HDF5, MAT, NIfTI and TIFF, which share their handling of axes."""

import itertools
import struct

import cv2
import h5py
import nibabel
import numpy as np
import pytest
import scipy.io
import tifffile
from PIL import Image, ImageOps

from atb_keras import AtbError, open_video
from atb_keras.io import stacks
from atb_keras.io.videos import Reading


def save_h5(path, array, **others):
    with h5py.File(path, "w") as file:
        file.create_dataset("scan/recon", data=array, compression="gzip")
        file.update(others)


def save_mat73(path, array):
    """As MATLAB's `save -v7.3` does: a text block first, axes reversed, and complex numbers as pairs."""
    if array.dtype.kind == "c":
        array = np.rec.fromarrays([array.real, array.imag], names="real,imag")
    with h5py.File(path, "w", userblock_size=512) as file:
        file.create_dataset("video", data=array.T).attrs["MATLAB_class"] = np.bytes_("double")
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")


SAVERS = {
    "a.npy": np.save,
    "fortran.npy": lambda path, array: np.save(path, np.asfortranarray(array)),
    "a.npz": lambda path, array: np.savez_compressed(path, frames=array, mask=np.ones((30, 30))),
    "a.h5": lambda path, array: save_h5(path, array, times=np.arange(20)),
    "a.mat": lambda path, array: scipy.io.savemat(path, {"video": array, "who": "text"}, do_compression=True),
    "struct.mat": lambda path, array: scipy.io.savemat(path, {"videostruct": {"frames": array, "who": "text"}}),
    "v73.mat": save_mat73,
    "a.tif": lambda path, array: tifffile.imwrite(path, array, photometric="minisblack"),
    "lzw.tif": lambda path, array: tifffile.imwrite(path, array, photometric="minisblack", compression="lzw"),
}


@pytest.mark.parametrize("name", SAVERS)
@pytest.mark.parametrize("time_axis", [0, 1, 2])
def test_time_is_found_on_any_axis(tmp_path, frames, monkeypatch, name, time_axis):
    monkeypatch.setattr(stacks, "BLOCK_PIXELS", 15_000)
    SAVERS[name](tmp_path / name, np.moveaxis(frames, 0, time_axis))
    video = open_video(tmp_path / name)
    assert np.array_equal(video.frames(), frames)
    assert np.array_equal(video.frames(7, 12), frames[7:12])
    assert (video.fps, video.mm_per_pixel) == (None, None)


@pytest.mark.parametrize("name", ["a.npy", "a.h5", "a.mat", "v73.mat"])
def test_complex_pixels_give_their_magnitude(tmp_path, frames, name):
    SAVERS[name](tmp_path / name, frames * np.exp(1j * np.random.default_rng(0).uniform(0, 6, frames.shape)))
    assert np.allclose(open_video(tmp_path / name).frames(), frames, atol=1e-3)


@pytest.mark.parametrize("name", [*SAVERS, "a.nii", "a.nii.gz", "a.png", "a.jpg", "pages.tif"])
@pytest.mark.parametrize("share", [0, 0.01, 0.6])
def test_a_truncated_or_empty_file_is_refused(tmp_path, frames, name, share):
    path = tmp_path / name
    if name in SAVERS:
        SAVERS[name](path, frames)
    elif ".nii" in name:
        nibabel.Nifti1Image(frames.T, None).to_filename(path)
    else:
        first, *rest = map(Image.fromarray, frames)
        first.save(path, **({"save_all": True, "append_images": rest} if name == "pages.tif" else {}))
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])
    with pytest.raises(AtbError, match=f"{name}: .*{'truncated' if share else 'empty'}"):
        open_video(path)


@pytest.mark.parametrize(
    "suffix", ["avi", "mp4", "png", "tif", "dcm", "nii", "nii.gz", "npy", "npz", "h5", "mat", "txt"]
)
def test_text_under_any_name_is_refused_in_one_line(tmp_path, suffix, capfd):
    (tmp_path / f"a.{suffix}").write_text("These are my notes.\n" * 50, encoding="utf-8")
    with pytest.raises(AtbError, match=rf"a\.{suffix}: not [^\n]*$"):
        open_video(tmp_path / f"a.{suffix}")
    assert capfd.readouterr().err == ""


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(AtbError, match=r"gone\.avi: no such file"):
        open_video(tmp_path / "gone.avi")


def test_arrays_in_memory_take_the_same_road(frames):
    rgb = np.stack([frames] * 3, axis=-1)
    for array in (
        rgb,
        rgb.astype(float),
        rgb.transpose(1, 2, 3, 0),
        rgb.transpose(0, 3, 1, 2),
        np.concatenate([rgb, np.full_like(rgb[..., :1], 255)], axis=-1),
        frames[:, None, :, :, None],
        frames.astype(">u2"),
        frames.astype(np.int64),
        list(frames),
    ):
        assert np.allclose(open_video(array).frames(), frames, atol=1e-3)
    for count in (1, 2, 3, 4):
        assert np.array_equal(open_video(frames[:count]).frames(), frames[:count])
    for still in (frames[0], rgb[0]):
        assert np.array_equal(open_video(still).frames(), frames[:1])


def test_pixels_that_are_not_numbers_are_black(frames):
    holed = np.where(frames < 10, np.nan, frames)
    assert np.array_equal(open_video(holed).frames(), np.where(frames < 10, 0, frames))


def test_content_settles_a_cube_and_outweighs_a_misleading_shape(frames):
    long = np.concatenate([frames] * 4)
    for video, order in itertools.product([long[:64, :64], long[:68]], [(0, 1, 2), (1, 2, 0)]):
        opened = open_video(video.transpose(order))
        assert np.array_equal(opened.frames(), video)
        assert "--time-axis" in opened.notes[0]


def test_an_array_that_does_not_tell_needs_the_time_axis():
    noise = np.random.default_rng(0).integers(0, 255, (30, 40, 50), np.uint8)
    with pytest.raises(AtbError, match="--time-axis 0, 1 or 2"):
        open_video(noise)
    assert np.array_equal(open_video(noise, Reading(time_axis=-1)).frames(), noise.transpose(2, 0, 1))
    with pytest.raises(AtbError, match="no axis 3"):
        open_video(noise, Reading(time_axis=3))


def test_a_far_longer_axis_is_time_whatever_the_content():
    assert len(open_video(np.random.default_rng(0).random((20, 200, 30)))) == 200


def test_several_slices_or_arrays_need_choosing(tmp_path, frames):
    slices = np.stack([255 - frames, frames, frames // 2], axis=1)
    for reading in (Reading(), Reading(slice=3)):
        with pytest.raises(AtbError, match=r"3 slices.*--slice"):
            open_video(slices, reading)
    assert np.array_equal(open_video(slices, Reading(slice=1)).frames(), frames)
    save_h5(tmp_path / "a.h5", frames, other=255 - frames, fps=50.0, mm_per_pixel=2.0)
    with pytest.raises(AtbError, match=r"other, scan/recon.*--dataset"):
        open_video(tmp_path / "a.h5")
    video = open_video(tmp_path / "a.h5", Reading(dataset="/scan/recon"))
    assert np.array_equal(video.frames(), frames)
    assert (video.fps, video.mm_per_pixel) == (pytest.approx(50), (2, 2))


def test_pickled_objects_are_not_loaded(tmp_path):
    np.save(tmp_path / "a.npy", np.full((20, 20), None))
    with pytest.raises(AtbError, match="no array of numbers"):
        open_video(tmp_path / "a.npy")


@pytest.mark.parametrize("shape", [(10, 50_000, 50_000), (900_000_000, 68, 68), (1_000_000, 1000, 1000)])
def test_small_files_that_claim_huge_arrays_are_refused(tmp_path, shape):
    with (tmp_path / "a.npy").open("wb") as file:
        np.lib.format.write_array_header_1_0(file, {"shape": shape, "fortran_order": False, "descr": "<f4"})
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("recon", shape, "f4", chunks=(1, 64, 64))
    header = nibabel.Nifti2Header()
    header.set_data_shape(shape[::-1])
    header["vox_offset"] = 544
    for name in ("a.nii", "a.nii.gz"):
        with nibabel.openers.Opener(str(tmp_path / name), "wb") as file:
            file.write(header.binaryblock + bytes(100))
    for path in tmp_path.iterdir():
        with pytest.raises(AtbError, match=r"past the limit|truncated|holds few or none"):
            open_video(path)


@pytest.mark.parametrize("side", [5000, 60_000])
def test_pictures_that_claim_to_be_huge_are_refused(tmp_path, frames, side):
    Image.fromarray(frames[0]).save(tmp_path / "a.bmp")
    content = bytearray((tmp_path / "a.bmp").read_bytes())
    struct.pack_into("<II", content, 18, side, side)
    (tmp_path / "a.bmp").write_bytes(content)
    tifffile.imwrite(tmp_path / "a.tif", frames[0])
    with tifffile.TiffFile(tmp_path / "a.tif", mode="r+") as file:
        file.pages.first.tags["ImageWidth"].overwrite(side)
    for path in tmp_path.iterdir():
        with pytest.raises(AtbError, match="past the limit of 4096"):
            open_video(path)


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz", "A.NII.GZ"])
def test_nifti_gives_its_grid_spacing_and_rate(tmp_path, frames, name):
    image = nibabel.Nifti1Image(frames.T[:, :, None] / 7, None, dtype=np.int16)
    image.header.set_zooms((2.9, 1.5, 6, 20))
    image.header.set_xyzt_units("mm", "msec")
    image.to_filename(tmp_path / name)
    video = open_video(tmp_path / name)
    assert np.allclose(video.frames(), frames / 7, atol=0.01)
    assert (video.fps, video.mm_per_pixel) == (pytest.approx(50), (2.9, 1.5))
    assert open_video(tmp_path / name, Reading(mm_per_pixel=3)).mm_per_pixel == pytest.approx((5.8, 3))


def test_nifti_defaults_are_not_taken_for_measurements(tmp_path, frames):
    for data in (frames.T, frames.T[:, :, None], frames.T[None]):
        nibabel.Nifti1Image(data, np.eye(4)).to_filename(tmp_path / "a.nii")
        video = open_video(tmp_path / "a.nii")
        assert np.array_equal(video.frames(), frames)
        assert (video.fps, video.mm_per_pixel) == (None, None)


def test_a_nifti_volume_needs_a_slice(tmp_path):
    ball = (np.square(np.mgrid[-20:20, -24:24, -9:9] / np.reshape([20, 24, 9], (3, 1, 1, 1))).sum(axis=0) < 1) * 1.0
    nibabel.Nifti1Image(ball, np.eye(4)).to_filename(tmp_path / "a.nii")
    with pytest.raises(AtbError, match=r"--slice.*--time-axis"):
        open_video(tmp_path / "a.nii")
    assert np.array_equal(open_video(tmp_path / "a.nii", Reading(slice=4)).frames()[0], ball[..., 4].T)


def test_tiff_gives_imagej_and_ome_scales_but_not_a_printers(tmp_path, frames):
    described = {"axes": "TYX", "unit": "mm", "finterval": 0.02}
    tifffile.imwrite(tmp_path / "ij.tif", frames, imagej=True, resolution=(1 / 2.5, 1 / 2), metadata=described)
    described = {"axes": "TYX", "TimeIncrement": 0.02, "PhysicalSizeX": 2500, "PhysicalSizeY": 2000}
    tifffile.imwrite(tmp_path / "ome.tif", frames, ome=True, metadata=described)
    for path in tmp_path.iterdir():
        video = open_video(path)
        assert np.array_equal(video.frames(), frames)
        assert (video.fps, video.mm_per_pixel) == (pytest.approx(50), pytest.approx((2.5, 2)))
    Image.fromarray(frames[0]).save(tmp_path / "print.tif", dpi=(72, 72))
    assert open_video(tmp_path / "print.tif").mm_per_pixel is None


def test_tiff_stacks_as_other_programs_write_them(tmp_path, frames):
    for frame in frames:
        tifffile.imwrite(tmp_path / "appended.tif", frame, append=True)
    tifffile.imwrite(tmp_path / "one-header.tif", frames, imagej=True, truncate=True, byteorder=">")
    tifffile.imwrite(tmp_path / "rgb.tif", np.stack([frames] * 3, axis=-1), compression="zlib")
    for mode in ("L", "LA", "RGBA", "P"):
        first, *rest = (Image.fromarray(frame).convert(mode) for frame in frames)
        first.save(tmp_path / f"{mode}.tif", save_all=True, append_images=rest, compression="packbits")
    for path in tmp_path.iterdir():
        read = open_video(path).frames()
        assert np.allclose(read / (256 if path.stem == "P" else 1), frames, atol=1), path.name
    tifffile.imwrite(tmp_path / "negative.tif", 255 - frames, photometric="miniswhite")
    assert np.allclose(open_video(tmp_path / "negative.tif").frames(), frames, atol=2)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_tags_are_applied(tmp_path, frames, orientation):
    image = Image.fromarray(frames[0])
    image.getexif()[274] = orientation
    image.save(tmp_path / "a.png", exif=image.getexif())
    tifffile.imwrite(tmp_path / "a.tif", frames[0], extratags=[(274, "H", 1, orientation)])
    for path in tmp_path.iterdir():
        assert np.array_equal(open_video(path).frames()[0], ImageOps.exif_transpose(image))


def test_deep_stills_keep_their_low_bits(tmp_path, frames):
    deep = frames[0].astype(np.uint16) * 3
    for name, pixels in {"grey.png": deep, "rgb.png": np.dstack([deep] * 3), "grey.pgm": deep}.items():
        (tmp_path / name).write_bytes(cv2.imencode(name[-4:], pixels)[1])
        assert np.allclose(open_video(tmp_path / name).frames()[0], deep, atol=1)
