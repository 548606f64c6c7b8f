import numpy as np
import pytest

from atb_keras.networks.catalogue import NETWORKS


@pytest.mark.parametrize(("name", "millions"), [("segnet", 16.8), ("cnn3d", 33.6)])
def test_full_width_networks_have_the_papers_sizes(name, millions):
    assert NETWORKS[name].build(1.0).count_params() / 1e6 == pytest.approx(millions, abs=0.06)


def test_separate_segnets_have_three_encoders():
    def count(name):
        return sum(type(layer).__name__ == "MaxPooling2D" for layer in NETWORKS[name].build(0.02).layers)

    assert (count("segnet"), count("segnet-separate")) == (3, 9)


def test_the_3d_cnn_looks_no_further_ahead_than_its_contract_says_and_never_behind_a_multiple_of_8():
    network, lookahead = NETWORKS["cnn3d"].build(0.05), NETWORKS["cnn3d"].contract.lookahead_frames
    frames = np.random.default_rng(0).random((1, 16 + lookahead + 16, 72, 72, 1), np.float32)
    whole, part = network(frames)["masks"], network(frames[:, 8 : 16 + lookahead])["masks"]
    assert np.allclose(whole[:, 8:16], part[:, :8], rtol=1e-4, atol=1e-9)
