import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from vehicle_keypoints.core.covariances import inverses, squared_distances


def any_covariances(rng, count, size=3):
    axes = np.linalg.svd(rng.normal(size=(count, size, size)))[0]
    return axes * 10 ** rng.uniform(-3, 2, (count, 1, size)) @ axes.swapaxes(1, 2)


@given(st.integers(0, 2**32 - 1), st.integers(0, 4))
def test_inverses_undo_their_matrices(seed, count):
    matrices = any_covariances(np.random.default_rng(seed), count)
    np.testing.assert_allclose(inverses(matrices) @ matrices - np.eye(3), 0, atol=1e-5)


@given(st.integers(0, 2**32 - 1), st.integers(0, 3), st.integers(0, 3))
def test_distances_count_both_spreads_and_no_velocity(seed, count, others):
    rng = np.random.default_rng(seed)
    first, second = rng.normal(size=(count, 3)), rng.normal(size=(others, 6))
    spreads, other_spreads = any_covariances(rng, count), any_covariances(rng, others, 6)
    offsets = (first[:, None] - second[:, :3])[..., None]
    wanted = offsets * np.linalg.solve(spreads[:, None] + other_spreads[:, :3, :3], offsets)
    found = squared_distances(first, spreads, second, other_spreads)
    np.testing.assert_allclose(found, wanted.sum((2, 3)), rtol=1e-5)
