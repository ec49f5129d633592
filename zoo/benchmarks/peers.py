"""Other Snake environments beside ours. Install them in a throwaway virtual environment:

pip install . jumanji dm-tree && pip install --no-deps gymnasium-snake-game
"""

import gymnasium
import gymnasium_snake_game  # noqa: F401  (registers Snake-v1)
import jax
import jumanji
import numpy as np
from jumanji.wrappers import AutoResetWrapper
from timing import Work, header, report, single, vector

import snake_env  # noqa: F401


def jumanji_batch(count: int) -> Work:
    env = AutoResetWrapper(jumanji.environments.Snake(num_rows=8, num_cols=8))
    step = jax.jit(jax.vmap(env.step))
    state, _ = jax.vmap(env.reset)(jax.random.split(jax.random.key(0), count))
    actions = np.random.default_rng(0).integers(4, size=(20, count))

    def work() -> int:
        nonlocal state
        for row in actions:
            state, timestep = step(state, row)
            np.asarray(timestep.observation.grid)
        return actions.size

    return work


def main() -> None:
    header()
    report("Snake-v0, 1 env", single(gymnasium.make("Snake-v0")))
    report("gymnasium-snake-game, 1 env", single(gymnasium.make("Snake-v1", width=8, height=8)))
    report("Jumanji, 1 env", jumanji_batch(1))
    report("Snake-v0, 1,024 envs", vector(gymnasium.make_vec("Snake-v0", 1024)))
    theirs = gymnasium.make_vec("Snake-v1", 1024, "sync", width=8, height=8)
    report("gymnasium-snake-game, 1,024 envs", vector(theirs))
    report("Jumanji, 1,024 envs", jumanji_batch(1024))


if __name__ == "__main__":
    main()
