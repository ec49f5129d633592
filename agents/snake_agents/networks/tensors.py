"""PyTorch housekeeping: the device, the optimiser, and saving tensors as plain arrays."""

import contextlib
import copy
import functools
import timeit
from collections.abc import Iterator

import numpy as np
import torch
from torch import nn

from snake_agents.config import DeepConfig
from snake_agents.learning import Arrays, prefixed, under
from snake_agents.networks.q_network import QNetwork

ADAM_BETAS = (0.9, 0.99)  # a short memory of gradient sizes, since the targets keep moving


def choose_device(config: DeepConfig, network: QNetwork) -> str:
    gpu = torch.accelerator.current_accelerator(check_available=True)
    if config.device == "auto":
        if gpu is None:
            return "cpu"
        return min("cpu", gpu.type, key=lambda name: _update_seconds(network, config, name))
    wanted = torch.device(config.device)
    if wanted.type != "cpu" and (
        gpu is None
        or gpu.type != wanted.type
        or (wanted.index or 0) >= torch.accelerator.device_count()
    ):
        raise ValueError(f"device {config.device!r} is not available to PyTorch here; use cpu")
    return config.device


def make_optimizer(
    name: str, network: nn.Module, weight_decay: float = 0.0
) -> torch.optim.Optimizer:
    adam = functools.partial(
        torch.optim.AdamW, network.parameters(), weight_decay=weight_decay, fused=True
    )
    if name == "adam":
        return adam(betas=ADAM_BETAS)
    # PyTorch has no fused RMSprop. Adam without momentum is the same update once its bias
    # correction has died away, so its step count starts there.
    optimizer = adam(betas=(0.0, 0.9), eps=1e-7)
    for parameter in network.parameters():
        optimizer.state[parameter] = {
            "step": torch.tensor(1000.0, device=parameter.device),
            "exp_avg": torch.zeros_like(parameter),
            "exp_avg_sq": torch.zeros_like(parameter),
        }
    return optimizer


@contextlib.contextmanager
def denormals_flushed() -> Iterator[None]:
    """The optimiser's averages for dead units decay into denormals, which CPUs handle slowly."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


def move_towards(follower: nn.Module, leader: nn.Module, share: float) -> None:
    with torch.no_grad():
        for following, leading in zip(follower.parameters(), leader.parameters(), strict=True):
            following.lerp_(leading, share)


def module_arrays(module: nn.Module) -> Arrays:
    return {name: _to_array(tensor) for name, tensor in module.state_dict().items()}


def load_arrays(module: nn.Module, arrays: Arrays) -> None:
    module.load_state_dict({name: torch.tensor(array) for name, array in arrays.items()})


def training_arrays(
    online: nn.Module, target: nn.Module, optimizer: torch.optim.Optimizer
) -> Arrays:
    arrays = prefixed("online", module_arrays(online)) | prefixed("target", module_arrays(target))
    for index, state in optimizer.state_dict()["state"].items():
        arrays |= prefixed(f"optimizer/{index}", {k: _to_array(v) for k, v in state.items()})
    return arrays


def restore_training(
    arrays: Arrays, online: nn.Module, target: nn.Module, optimizer: torch.optim.Optimizer
) -> None:
    load_arrays(online, under("online", arrays))
    load_arrays(target, under("target", arrays))
    state = {}
    for index, parameter in enumerate(online.parameters()):
        if saved := under(f"optimizer/{index}", arrays):
            # The fused step pairs elements by address, so each must be laid out as its parameter.
            state[index] = {
                name: torch.empty_like(parameter).copy_(torch.tensor(array))
                if array.ndim
                else torch.tensor(array)
                for name, array in saved.items()
            }
    optimizer.load_state_dict(optimizer.state_dict() | {"state": state})


def _to_array(tensor: torch.Tensor) -> np.ndarray:
    return tensor.detach().cpu().numpy().copy(order="C")


def _update_seconds(network: QNetwork, config: DeepConfig, device: str) -> float:
    trial = copy.deepcopy(network).to(device)
    batch = np.stack([network.observation_space.sample()] * config.batch_size)

    def update() -> None:
        loss = trial(torch.as_tensor(batch, device=device)).sum()
        loss.backward()
        loss.item()

    return min(timeit.repeat(update, number=1, repeat=5))
