import numpy as np

from vehicle_keypoints_training import augment


def test_shade_dims_parts_of_a_picture_and_keeps_their_colour():
    picture = np.full((64, 96, 3), (100, 150, 200), np.uint8)
    shaded = np.array(
        [augment.weathered(picture, np.random.default_rng(s), 1, 0) for s in range(50)]
    )
    light = shaded / picture
    assert 0.19 < light.min() < 0.3
    assert light.max() == 1
    assert np.ptp(light, axis=-1).max() < 0.01
    assert np.median(np.ptp(light, axis=(1, 2, 3))) > 0.3


def test_haze_lifts_black_and_lowers_contrast():
    ramp = np.arange(256, dtype=np.uint8).reshape(1, -1, 1).repeat(3, -1)
    for seed in range(20):
        levels = augment.weathered(ramp, np.random.default_rng(seed), 0, 1)[0, :, 0].astype(int)
        assert levels[0] > 20
        assert 30 < levels[-1] - levels[0] < 170
        assert (np.diff(levels) >= 0).all()
