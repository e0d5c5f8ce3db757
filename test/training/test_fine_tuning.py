"""Freezing a backbone, and taking a share of the labels."""

from collections import Counter
from pathlib import Path

import pytest
import torch
from torch import nn

from vehicle_keypoints_training import freezing
from vehicle_keypoints_training.datasets.fraction import stratified_fraction
from vehicle_keypoints_training.datasets.whole_pictures import ClassifiedPicture
from vehicle_keypoints_training.networks import build_network


@pytest.mark.parametrize("percent", [0, 25, 50, 75, 100])
@pytest.mark.parametrize("backbone", ["hrnet_tiny", "resnet32"])
def test_a_frozen_share_keeps_its_statistics_and_needs_no_gradient(backbone, percent):
    network = build_network("classification", {"backbone": backbone, "classes": 3})
    freezing.freeze(network, percent)
    freezing.set_training(network)
    convolutions = [each for each in network.modules() if isinstance(each, nn.Conv2d)]
    frozen = [each for each in convolutions if not each.weight.requires_grad]
    outputs = []
    for layer in frozen:
        layer.register_forward_hook(lambda *call: outputs.append(call[-1]))
    assert network(torch.randint(256, (2, 32, 32, 3))).requires_grad

    assert len(frozen) == round(len(convolutions) * percent / 100)
    assert not any(each.requires_grad for each in outputs)  # Nothing before them learns.
    norms = [each for each in network.modules() if isinstance(each, nn.BatchNorm2d)]
    assert sum(not each.running_mean.any() for each in norms) == len(frozen)


def test_simple_baselines_deconvolutions_are_never_frozen():
    network = build_network("keypoints", {"backbone": "resnet18", "keypoints": 2})
    freezing.freeze(network, 100)
    assert not any(each.requires_grad for each in network.backbone.timm.parameters())
    assert all(each.requires_grad for each in network.backbone.deconvolutions.parameters())


def test_a_fraction_is_seeded_stratified_and_nested():
    classes = ["car"] * 200 + ["van"] * 50 + ["bus"] * 2
    pictures = [ClassifiedPicture(Path(str(n)), [], category=c) for n, c in enumerate(classes)]
    tenth = stratified_fraction(pictures, 0.1, seed=0)
    assert Counter(each.category for each in tenth) == {"car": 20, "van": 5, "bus": 1}
    assert tenth == stratified_fraction(pictures, 0.1, seed=0)
    assert tenth != stratified_fraction(pictures, 0.1, seed=1)
    assert all(each in stratified_fraction(pictures, 0.5, seed=0) for each in tenth)
    assert stratified_fraction(pictures, 1, seed=0) == pictures
