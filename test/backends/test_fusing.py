import pytest
import torch

from vehicle_keypoints.core.bundle import NETWORKS, load_bundle
from vehicle_keypoints.core.images import read_image
from vehicle_keypoints.networks.fusing import fused
from vehicle_keypoints.networks.layers import normalise
from vehicle_keypoints.networks.loading import load_network


@pytest.mark.parametrize("name", NETWORKS)
@torch.no_grad()
def test_a_fused_network_has_no_norms_and_the_same_features(name):
    bundle = load_bundle()
    picture = read_image(bundle.folder / "reference.png")
    image = normalise(torch.from_numpy(picture[None, :96, :128]))
    wanted = load_network(bundle, name).backbone(image)
    network = fused(load_network(bundle, name))
    assert not any(isinstance(each, torch.nn.BatchNorm2d) for each in network.modules())
    torch.testing.assert_close(network.backbone(image), wanted, atol=1e-3, rtol=1e-3)
