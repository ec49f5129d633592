"""PyTorch housekeeping: the device, the optimiser, and saving tensors as plain arrays."""

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import nn

from snake_agents.config import DeepConfig
from snake_agents.learning import Arrays, prefixed, under
from snake_agents.networks.adam import Optimizer
from snake_env.errors import InputError

# Weights times batch size. Below this a step takes a CPU a few milliseconds, and a GPU's cost for
# each call would eat the gain. A rule, not a timing, so that one seed always picks one device.
GPU_FROM = 10**8


def choose_device(config: DeepConfig, network: nn.Module) -> str:
    if config.device != "auto":
        if not _works(config.device):
            raise InputError(f"device {config.device!r} is not available to PyTorch here; use cpu")
        return config.device
    if sum(weights.numel() for weights in network.parameters()) * config.batch_size < GPU_FROM:
        return "cpu"
    gpu = torch.accelerator.current_accelerator(check_available=True)
    return gpu.type if gpu is not None and _works(gpu.type) else "cpu"


def _works(device: str) -> bool:
    """PyTorch also reports cards that it has no code for."""
    try:
        ones = torch.ones(2, 2, device=device)
        (ones @ ones).sum().item()
    except (RuntimeError, AssertionError):  # the latter from a build without CUDA
        return False
    return True


def adam_options(config: DeepConfig) -> dict[str, Any]:
    # A short memory of gradient sizes, since the targets keep moving.
    return {"betas": (0.9, 0.99), "weight_decay": config.weight_decay, "fused": True}


@contextlib.contextmanager
def denormals_flushed() -> Iterator[None]:
    """The optimiser's averages for dead units decay into denormals, which CPUs handle slowly."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


def weights_of(module: nn.Module) -> list[torch.Tensor]:
    """Views to change in place, outside autograd."""
    return [weights.detach() for weights in module.parameters()]


def module_arrays(module: nn.Module) -> Arrays:
    return {name: _to_array(tensor) for name, tensor in module.state_dict().items()}


def load_arrays(module: nn.Module, arrays: Arrays) -> None:
    module.load_state_dict({name: torch.tensor(array) for name, array in arrays.items()})


def training_arrays(online: nn.Module, target: nn.Module, optimizer: Optimizer) -> Arrays:
    arrays = prefixed("online", module_arrays(online)) | prefixed("target", module_arrays(target))
    for index, state in optimizer.state_dict()["state"].items():
        arrays |= prefixed(f"optimizer/{index}", {k: _to_array(v) for k, v in state.items()})
    return arrays


def restore_training(
    arrays: Arrays, online: nn.Module, target: nn.Module, optimizer: Optimizer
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
