import itertools

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import snake_env  # noqa: F401
from snake_agents.config import DQNConfig
from snake_agents.dqn import collector as collecting
from snake_agents.dqn.collector import Collector
from snake_agents.dqn.replay import SLOT, ReplayMemory
from snake_agents.dqn.returns import follow


@pytest.mark.parametrize(("n_steps", "cut"), [(1, True), (3, False), (3, True)])
@pytest.mark.parametrize("frame_stack", [None, 5])
def test_samples_are_stretches_of_real_episodes(n_steps, cut, frame_stack):
    envs = gymnasium.make_vec(
        "Snake-v0", 3, frame_stack=frame_stack, max_idle_steps=7, reward={"step": 0.25}
    )
    rng = np.random.default_rng(0)
    collector = Collector(envs, rng)
    config = DQNConfig(num_envs=3, memory_size=120, n_steps=n_steps, cut_returns=cut)
    memory = ReplayMemory(config, envs.single_observation_space, 3, frame_stack)
    steps, real = [], set()
    for _ in range(150):  # wraps the ring several times
        steps.append(collector.step(rng.integers(3, size=3)))
        memory.add(steps[-1], np.tile([1.0, 1.0, 0.0], (3, 1)))  # turning right explores
    for first, env in itertools.product(range(149), range(3)):
        last = first
        while not (
            steps[last].ended[env]
            or last + 1 in (first + n_steps, 149)
            or (cut and steps[last + 1].action[env] == 2)
        ):
            last += 1
        if steps[first].playable[env]:
            total = sum(0.5**i * step.reward[env] for i, step in enumerate(steps[first : last + 1]))
            seen, after = (steps[time].observations[env].tobytes() for time in (first, last + 1))
            discount, terminated = 0.5 ** (last + 1 - first), steps[last].terminated[env]
            real.add((seen, steps[first].action[env], total, discount, after, terminated))

    batch = memory.sample(2000, 0.5, rng)
    for seen, action, total, discount, after, terminated in zip(*batch[:6], strict=True):
        assert (seen.tobytes(), action, total, discount, after.tobytes(), terminated) in real
    assert set(batch.discounts) == {0.5**k for k in range(1, n_steps + 1)}
    assert set(batch.terminated) == {False, True}
    assert memory.frames.nbytes <= 135 * 100  # one byte a cell, one frame a step


def test_lambda_mixes_in_the_values_stored_while_acting():
    slots = np.zeros((4, 1), SLOT)
    slots["reward"][:, 0], slots["value"][:, 0] = [1, 2, 4, 0], [9, 8, 16, 9]
    zero = np.zeros(1, int)
    returns, discounts, ends = follow(slots, zero, zero, zero + 3, 0.5, 0.25, True)
    bootstrap = 32
    inner = 2 + 0.5 * (0.75 * 16 + 0.25 * (4 + 0.5 * bootstrap))
    assert (returns + discounts * bootstrap, ends) == (1 + 0.5 * (0.75 * 8 + 0.25 * inner), 3)


def test_a_memory_too_big_is_refused():
    with pytest.raises(ValueError, match="memory_size"):
        ReplayMemory(
            DQNConfig(memory_size=10**7), spaces.Box(0, 255, (6, 64, 64), np.uint8), 3, None
        )


@pytest.mark.parametrize("env_id", ["Snake-v0", "CartPole-v1", "FrozenLake-v1"])
def test_a_restored_collector_continues_identically(env_id, monkeypatch):
    monkeypatch.setattr(collecting, "STEPS_PER_SEED", 25)

    def make(rng):
        mode = None if env_id == "Snake-v0" else "sync"
        return Collector(gymnasium.make_vec(env_id, 4, mode), rng)

    actions = np.random.default_rng(0).integers(2, size=(80, 4))
    rng, other_rng = np.random.default_rng(1), np.random.default_rng(2)
    original, restored = make(rng), make(other_rng)
    for row in actions[:40]:
        original.step(row)
    restored.restore({name: array.copy() for name, array in original.snapshot().items()})
    other_rng.bit_generator.state = rng.bit_generator.state
    for row in actions[40:]:
        assert np.array_equal(original.observations, restored.observations)
        assert np.array_equal(original.step(row).age, restored.step(row).age)
