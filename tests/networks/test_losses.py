import math

import keras
import numpy as np
import pytest

from atb_keras.networks.losses import RegionalBCELoss, RegionalDiceLoss, pack_targets

# UL, LL, TB, VEL, GLTB
LANDMARKS = np.array([[15, 22], [16, 28], [26, 38], [45, 30], [50, 45]], np.float32)


def half_sure(masks):
    return np.full_like(masks, 0.5)


def frame(value=1.0, size=68):
    return np.full((1, size, size, 3), value, np.float32)


def test_the_global_term_is_the_sum_of_three_cross_entropies():
    loss = RegionalDiceLoss(velum_weight=0, tongue_weight=0)
    assert float(loss(pack_targets(frame(), LANDMARKS[None]), frame(0.8))) == pytest.approx(-3 * math.log(0.8), 1e-4)


def test_dice_is_equation_2_within_each_patch():
    masks = frame(0.0)
    masks[0, 20:31, 35:40, 0] = 1  # 55 of the velum patch's 121 pixels
    masks[0, :, :, 1] = 1
    loss = RegionalDiceLoss(global_weight=0)(pack_targets(masks, LANDMARKS[None]), half_sure(masks))
    velum, tongue = 1 - 2 * 27.5 / (60.5 + 55), 1 - 2 * 0.5 / 1.5
    assert float(loss) == pytest.approx(0.8 * velum + 0.6 * tongue, 1e-5)


def test_regional_cross_entropy_is_the_mean_within_each_patch():
    predicted = frame(0.9)
    predicted[0, 20:31, 35:46, 0] = 0.25
    loss = RegionalBCELoss(1, 1, global_weight=0)(pack_targets(frame(), LANDMARKS[None]), predicted)
    assert float(loss) == pytest.approx(-math.log(0.25) - math.log(0.9), 1e-4)


def patch_of(name, landmarks=LANDMARKS, scale=1):
    """Return the columns and rows that the loss looks at, found from its gradient."""
    import tensorflow as tf

    ring = int(name[1]) - 1
    loss = RegionalBCELoss(
        1 - ring, ring, scale=scale, global_weight=0, **{("velum_patch", "tongue_patch")[ring]: name}
    )
    predicted = tf.constant(frame(0.5, 68 * scale))
    with tf.GradientTape() as tape:
        tape.watch(predicted)
        value = loss(pack_targets(frame(1, 68 * scale), landmarks[None] * scale), predicted)
    rows, columns = np.nonzero(tape.gradient(value, predicted)[0, ..., ring])
    return columns.min(), columns.max(), rows.min(), rows.max()


@pytest.mark.parametrize(
    ("name", "box"),
    [
        ("c1_patch1", (35, 45, 20, 30)),
        ("c1_patch2", (35, 50, 20, 35)),
        ("c2_patch1", (18, 24, 30, 36)),
        ("c2_patch2", (16, 26, 28, 38)),
        ("c2_patch3", (11, 31, 23, 43)),
    ],
)
def test_patches_are_the_papers_and_scale_with_the_masks(name, box):
    assert patch_of(name) == box
    assert patch_of(name, scale=2) == tuple(2 * side for side in box)


def test_corners_are_ordered_and_clipped_to_the_image():
    landmarks = LANDMARKS.copy()
    landmarks[2], landmarks[3] = [26, 20], [4, 3]
    assert patch_of("c2_patch2", landmarks) == (16, 26, 20, 28)
    assert patch_of("c1_patch1", landmarks) == (0, 4, 0, 3)


@pytest.mark.parametrize("kind", [RegionalDiceLoss, RegionalBCELoss])
def test_in_a_chunk_a_frame_without_landmarks_adds_nothing(kind):
    masks = np.ones((1, 2, 68, 68, 3), np.float32)
    targets = pack_targets(masks, np.stack([LANDMARKS, LANDMARKS * np.nan])[None])
    each = kind(1, 1, global_weight=0, reduction=None)(targets, half_sure(masks))
    assert np.allclose(each, [[2 / 3 if kind is RegionalDiceLoss else 2 * math.log(2), 0]], atol=1e-5)


def test_half_precision_logits_are_summed_in_float32():
    logits = keras.ops.cast(frame(0.0, 272), "float16")
    loss = RegionalDiceLoss(0, 1, scale=40, global_weight=0, from_logits=True)
    value = loss(pack_targets(frame(1, 272), LANDMARKS[None] * 4), logits)
    assert (value.dtype, float(value)) == ("float32", pytest.approx(1 / 3, 1e-4))


def test_a_researchers_own_model_trains_with_it_and_is_loaded_again(tmp_path):
    model = keras.Sequential([keras.Input((68, 68, 1)), keras.layers.Conv2D(3, 1, activation="sigmoid")])
    model.compile("sgd", RegionalDiceLoss(0.4, 1.2, velum_patch="c1_patch2"))
    data = frame()[..., :1], np.asarray(pack_targets(frame(), LANDMARKS[None]))
    before = model.train_on_batch(*data)
    model.save(tmp_path / "own.keras")
    loaded = keras.saving.load_model(tmp_path / "own.keras")
    assert loaded.loss.get_config() == model.loss.get_config()
    assert loaded.test_on_batch(*data) < before


def test_unpacked_targets_are_refused():
    with pytest.raises(ValueError, match="pack_targets"):
        RegionalDiceLoss()(frame(), frame(0.5))
