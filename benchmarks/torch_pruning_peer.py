"""Torch-Pruning on the same CIFAR-10 ResNets, with batch-norm statistics re-estimated."""

import copy
from collections.abc import Iterator

import keras
import numpy as np
import torch
import torch_pruning as tp
from torch import nn

METHODS = {
    "L2, uniform": (tp.importance.GroupMagnitudeImportance, False),
    "L2, global": (tp.importance.GroupMagnitudeImportance, True),
    "LAMP": (tp.importance.LAMPImportance, True),
    "Taylor": (tp.importance.GroupTaylorImportance, True),
}


class Block(nn.Module):
    def __init__(self, model: keras.Model, name: str) -> None:
        super().__init__()
        part = {layer.name.removeprefix(name): layer for layer in model.layers}
        self.first = nn.Sequential(_conv(part["conv1"]), _norm(part["bn1"]), nn.ReLU())
        self.second = nn.Sequential(_conv(part["conv2"]), _norm(part["bn2"]))
        self.shortcut = _conv(part["shortcut"]) if "shortcut" in part else nn.Identity()

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return (self.second(self.first(x)) + self.shortcut(x)).relu()


def in_torch(model: keras.Model) -> nn.Sequential:
    kernel, bias = map(torch.tensor, model.get_layer("logits").get_weights())
    head = nn.Linear(*kernel.shape)
    head.load_state_dict({"weight": kernel.T, "bias": bias})
    stem = _conv(model.get_layer("stem_conv")), _norm(model.get_layer("stem_bn")), nn.ReLU()
    names = [layer.name.removesuffix("add") for layer in model.layers if layer.name.endswith("add")]
    blocks = [Block(model, name) for name in names]
    return nn.Sequential(*stem, *blocks, nn.AdaptiveAvgPool2d(1), nn.Flatten(), head).eval()


def tensors(model: keras.Model, x: np.ndarray, y: np.ndarray) -> tuple[torch.Tensor, ...]:
    normalised = np.asarray(model.get_layer("normalize")(x))
    return torch.tensor(normalised).permute(0, 3, 1, 2), torch.tensor(y).long().ravel()


def pruned(network: nn.Sequential, method: str, budget: dict, train: tuple) -> nn.Sequential:
    """Under a speedup only the channels inside the blocks are cut, which suits it best."""
    network, (images, labels), (importance, is_global) = (
        copy.deepcopy(network),
        train,
        METHODS[method],
    )
    trunk = [block.second[0] for block in network if isinstance(block, Block)]
    speedup, target = budget.get("speedup"), macs(network) / budget.get("speedup", 1)

    def cut(ratio: float) -> nn.Sequential:
        candidate, ignored = copy.deepcopy((network, [network[-1], *(trunk if speedup else ())]))
        for ours, theirs in zip(candidate.parameters(), network.parameters(), strict=True):
            ours.grad = theirs.grad
        tp.pruner.BasePruner(
            candidate,
            images[:1],
            importance(),
            global_pruning=is_global and bool(speedup),
            pruning_ratio=ratio,
            ignored_layers=ignored,
        ).step()
        return candidate

    if method == "Taylor":
        nn.functional.cross_entropy(network(images[:256]), labels[:256]).backward()
    low, high = 0.0, 1.0
    for _ in range(8 if speedup else 0):
        middle = (low + high) / 2
        low, high = (middle, high) if macs(cut(middle)) > target else (low, middle)
    # The bound that cuts less, so that rounding never counts against the peer.
    small = cut(low if speedup else 1 - budget["keep"])
    torch.optim.swa_utils.update_bn(images.split(100), small)
    return small.eval()


def macs(network: nn.Module) -> int:
    total = 0

    def count(layer: nn.Module, _: object, output: torch.Tensor) -> None:
        nonlocal total
        total += layer.weight.numel() * output[0, 0].numel()

    hooks = [layer.register_forward_hook(count) for layer in _linear_layers(network)]
    network(torch.zeros(1, 3, 32, 32))
    for hook in hooks:
        hook.remove()
    return total


@torch.no_grad()
def accuracy(network: nn.Module, images: torch.Tensor, labels: torch.Tensor) -> float:
    answers = torch.cat([network(batch).argmax(1) for batch in images.split(50)])
    return float((answers == labels).float().mean())


def _linear_layers(network: nn.Module) -> Iterator[nn.Module]:
    return (layer for layer in network.modules() if isinstance(layer, nn.Conv2d | nn.Linear))


def _conv(layer: keras.Layer) -> nn.Conv2d:
    kernel = torch.tensor(layer.get_weights()[0]).permute(3, 2, 0, 1)
    outputs, inputs, size, _ = kernel.shape
    conv = nn.Conv2d(inputs, outputs, size, layer.strides, size // 2, bias=False)
    conv.load_state_dict({"weight": kernel})
    return conv


def _norm(layer: keras.Layer) -> nn.BatchNorm2d:
    norm = nn.BatchNorm2d(layer.gamma.shape[0], layer.epsilon)
    names = ("weight", "bias", "running_mean", "running_var")
    norm.load_state_dict(dict(zip(names, map(torch.tensor, layer.get_weights()), strict=True)))
    return norm
