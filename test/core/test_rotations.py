import numpy as np
from hypothesis import example, given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from vehicle_keypoints.core import rotations


@given(st.integers(0, 2**32 - 1), st.floats(0, np.pi))
@example(0, np.pi)
@example(1, np.pi - 2e-5)
def test_conversions_are_scipys(seed, angle):
    axes = np.random.default_rng(seed).normal(size=(5, 3))
    vectors = axes / np.linalg.norm(axes, axis=-1, keepdims=True) * angle
    wanted = Rotation.from_rotvec(vectors).as_matrix()
    np.testing.assert_allclose(rotations.from_vectors(vectors), wanted, atol=1e-9)
    quaternions = rotations.to_quaternions(wanted)
    np.testing.assert_allclose(np.linalg.norm(quaternions, axis=-1), 1)
    np.testing.assert_allclose(Rotation.from_quat(quaternions).as_matrix(), wanted, atol=1e-9)
    assert (quaternions[:, 3] >= 0).all()
    again = rotations.from_vectors(rotations.to_vectors(wanted))
    np.testing.assert_allclose(again, wanted, atol=1e-9)
