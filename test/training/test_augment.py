import numpy as np

from vehicle_keypoints_training import augment


def test_shade_dims_parts_of_a_picture_and_keeps_their_colour():
    picture = np.full((64, 96, 3), (100, 150, 200), np.uint8)
    shaded = np.array([augment.shaded(picture, np.random.default_rng(s)) for s in range(50)])
    light = shaded / picture
    assert 0.19 < light.min() < 0.3
    assert light.max() == 1
    assert np.ptp(light, axis=-1).max() < 0.01
    assert np.median(np.ptp(light, axis=(1, 2, 3))) > 0.3
