"""What the keypoint network is taught of each crop."""

import torch
from torch import Tensor
from torch.nn import functional

from vehicle_keypoints.networks.keypoints import STRIDE, CropEstimates, Located, cells
from vehicle_keypoints_training.tasks.base import Batch

_HEATMAP_SIGMA_CELLS = 0.8
# How far a point may lie from its anchor at no cost, as a share of the crop's sides.
_SLACK = 0.06
_LOOSE_HEATMAP_WEIGHT = 0.04


def keypoint_losses(found: CropEstimates, batch: Batch) -> dict[str, Tensor]:
    height, width = batch["pixels"].shape[1:3]
    target, visible = batch["points"][..., :2], batch["points"][..., 2]
    labelled = target.isfinite().all(-1)
    # Points far outside a crop would otherwise dominate it.
    target = target.nan_to_num().clamp(-width, 2 * width)
    rows, columns = _gaussians(target[..., 1], height), _gaussians(target[..., 0], width)
    heatmaps = (rows[..., None] * columns.unsqueeze(-2)).flatten(2)

    def misses(head: Located) -> tuple[Tensor, Tensor]:
        cross_entropy = -(heatmaps * head.heatmap_logits.log_softmax(-1)).sum(-1)
        return cross_entropy, (head.places - target).abs()

    taught, loose = found.points, {}
    if found.anchors:
        # Projected labels teach anchors, and drawn ones points. Each keeps the other kind near.
        is_projected = batch["is_projected"][:, None, None]
        taught = _chosen(is_projected, found.anchors, found.points)
        cross_entropy, error = misses(_chosen(is_projected, found.points, found.anchors))
        beyond = torch.stack([error[..., 0] - _SLACK * width, error[..., 1] - _SLACK * height], -1)
        cost = _LOOSE_HEATMAP_WEIGHT * cross_entropy + _robust(beyond.clamp(min=0)) / 2
        loose = {"loose": _masked_mean(cost, labelled)}
    cross_entropy, error = misses(taught)
    seen = functional.binary_cross_entropy_with_logits(
        found.visible_logits, visible.nan_to_num(), reduction="none"
    )
    return {
        "heatmap": _masked_mean(cross_entropy, labelled),
        "position": 1.5 * _masked_mean(_robust(error), labelled),
        "sigma": 0.3 * _masked_mean(_surprise(error, found.log_sigmas), labelled),
        "visible": 0.5 * _masked_mean(seen, visible.isfinite()),
        "vehicle": functional.binary_cross_entropy_with_logits(
            found.vehicle_logits, batch["is_vehicle"]
        ),
        "size": 3 * size_error(found.log_size_m, batch["log_size_m"], batch["fleet_log_size_m"]),
        **loose,
    }


def imitation_losses(
    found: CropEstimates, teacher: CropEstimates, batch: Batch
) -> dict[str, Tensor]:
    """The teacher's points count wherever a vehicle is. Its other answers stand in for labels."""
    is_vehicle = batch["is_vehicle"]
    framed = is_vehicle[:, None].expand_as(found.visible_logits)
    unlabelled = framed * batch["points"][..., 0].isnan()
    pairs = [(found.points, teacher.points)]
    if found.anchors and teacher.anchors:
        pairs.append((found.anchors, teacher.anchors))
    errors = [(own.places - wanted.places).abs() for own, wanted in pairs]
    misses = [
        1.5 * _robust(error)
        - (wanted.heatmap_logits.softmax(-1) * own.heatmap_logits.log_softmax(-1)).sum(-1)
        for error, (own, wanted) in zip(errors, pairs, strict=True)
    ]
    # The teacher errs too, by its own sigma.
    likely_error = torch.hypot(errors[-1], teacher.log_sigmas.exp() / 2**0.5)
    seen = functional.binary_cross_entropy_with_logits(
        found.visible_logits, teacher.visible_logits.sigmoid(), reduction="none"
    )
    doubt = 0.3 * _surprise(likely_error, found.log_sigmas) + 0.5 * seen
    sizeless = is_vehicle * batch["log_size_m"][:, 0].isnan()
    return {
        "taught_points": _masked_mean(torch.stack(misses).mean(0), framed),
        "taught_doubt": (doubt * unlabelled).sum() / framed.sum().clamp(min=1),
        "taught_size": 1.5
        * _masked_mean((found.log_size_m - teacher.log_size_m).abs().mean(-1), sizeless),
        "taught_vehicle": 0.5
        * functional.binary_cross_entropy_with_logits(
            found.vehicle_logits, teacher.vehicle_logits.sigmoid()
        ),
    }


def size_error(found: Tensor, own: Tensor, fleet: Tensor) -> Tensor:
    """Of (N, 3) log sizes. Cars that have only a fleet's mean need be right only on average."""
    singly = (found - own.nan_to_num()).abs() * own.isfinite()
    together = ((found - fleet.nan_to_num()) * fleet.isfinite()).sum(0).abs()
    return (singly.sum() + together.sum()) / (own.isfinite() | fleet.isfinite()).sum().clamp(min=1)


def _chosen(is_first: Tensor, first: Located, second: Located) -> Located:
    return Located(*(torch.where(is_first, *pair) for pair in zip(first, second, strict=True)))


def _surprise(error_px: Tensor, log_sigmas: Tensor) -> Tensor:
    """A Laplace likelihood. Sigma learns from the error but does not excuse it, or hard crops
    would stop teaching.
    """
    return (2**0.5 * error_px.detach() / log_sigmas.exp() + log_sigmas).mean(-1)


def _robust(error_px: Tensor) -> Tensor:
    return (error_px / 2).log1p().mean(-1)


def _gaussians(centres_px: Tensor, side_px: int) -> Tensor:
    """Distributions over one axis's cells. A point outside the crop falls to its edge."""
    places = torch.arange(cells(side_px), device=centres_px.device) + 0.5
    centres = centres_px.clamp(0, side_px)[..., None] / STRIDE
    return (-0.5 * ((places - centres) / _HEATMAP_SIGMA_CELLS) ** 2).softmax(-1)


def _masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    return (values * mask).sum() / mask.sum().clamp(min=1)
