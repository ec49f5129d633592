import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import snake_env  # noqa: F401
from snake_agents.dqn.collector import Collector
from snake_agents.dqn.replay import ReplayMemory


@pytest.mark.parametrize("n_steps", [1, 3])
@pytest.mark.parametrize("frame_stack", [None, 5])
def test_samples_are_stretches_of_real_episodes(n_steps, frame_stack):
    envs = gymnasium.make_vec(
        "Snake-v0", 3, frame_stack=frame_stack, max_idle_steps=7, reward={"step": 0.25}
    )
    rng = np.random.default_rng(0)
    collector = Collector(envs, rng)
    memory = ReplayMemory(120, 3, envs.single_observation_space, 3, frame_stack)
    episodes, real = [[], [], []], set()
    for _ in range(150):  # wraps the ring several times
        seen, ages, playable = collector.observations, collector.ages.copy(), ~collector.ended
        actions = rng.integers(3, size=3)
        rewards, terminated, _ = collector.step(actions)
        fields = {"reward": rewards, "terminated": terminated, "ended": collector.ended}
        memory.add(seen, np.ones((3, 3)), action=actions, age=ages, playable=playable, **fields)
        for env in np.flatnonzero(playable):
            episodes[env].append((seen[env].tobytes(), actions[env], rewards[env]))
            for k in range(1, min(n_steps, len(episodes[env])) + 1):
                if k == n_steps or collector.ended[env]:
                    stretch = episodes[env][-k:]
                    total = sum(0.5**i * step[2] for i, step in enumerate(stretch))
                    discount = 0 if terminated[env] else 0.5**k
                    after = collector.observations[env].tobytes()
                    real.add((*stretch[0][:2], total, discount, after))
            if collector.ended[env]:
                episodes[env] = []

    batch = memory.sample(2000, n_steps, 0.5, rng)
    for seen, _, action, total, discount, after, _ in zip(*batch, strict=True):
        assert (seen.tobytes(), action, float(total), float(discount), after.tobytes()) in real
    assert set(batch.discounts) >= {0, 0.5**n_steps}
    assert memory.arrays()["frames"].nbytes <= 135 * 100  # one byte a cell, one frame a step


def test_a_memory_too_big_is_refused():
    with pytest.raises(ValueError, match="memory_size"):
        ReplayMemory(10**7, 1, spaces.Box(0, 255, (6, 64, 64), np.uint8), 3, None)


@pytest.mark.parametrize("env_id", ["Snake-v0", "CartPole-v1", "FrozenLake-v1"])
def test_a_restored_collector_continues_identically(env_id):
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
        assert np.array_equal(original.step(row)[0], restored.step(row)[0])
