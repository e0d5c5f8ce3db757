import torch

from vehicle_keypoints_training.optimizers import ConvolutionMuon


def steps_of(gradients):
    kernels = [torch.zeros_like(each, requires_grad=True) for each in gradients]
    for kernel, gradient in zip(kernels, gradients, strict=True):
        kernel.grad = gradient
    ConvolutionMuon(kernels, 1.0, 0.9, 0.0).step()
    return [-each.detach() for each in kernels]


def test_muon_steps_each_kernel_along_its_own_orthogonalised_gradient():
    torch.manual_seed(0)
    wide = torch.randn(8, 4, 3, 3).contiguous(memory_format=torch.channels_last)
    gradients = [wide, 1000 * torch.randn(8, 4, 3, 3), torch.randn(16, 4, 1, 1)]
    for gradient, step in zip(gradients, steps_of(gradients), strict=True):
        left, _, right = torch.linalg.svd(gradient.flatten(1), full_matrices=False)
        assert torch.cosine_similarity(step.flatten(), (left @ right).flatten(), 0) > 0.95
        torch.testing.assert_close(step, steps_of([gradient])[0], atol=1e-4, rtol=0)
