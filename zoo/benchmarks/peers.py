"""Other Snake environments beside ours. Install them in a throwaway virtual environment:

pip install . jumanji dm-tree && pip install --no-deps gymnasium-snake-game

With the argument `pufferlib`, it times the Snake of PufferLib 3.0.0, which has to be compiled.
"""

import sys

import gymnasium
import numpy as np
from timing import Work, header, report, single, vector

import snake_env  # noqa: F401


def jumanji_batch(count: int) -> Work:
    import jax
    import jumanji
    from jumanji.wrappers import AutoResetWrapper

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


def pufferlib_batch(count: int, bare: bool) -> Work:
    """One snake on each 8x8 floor. It writes over its observations, so they are copied.

    `bare` calls its C function, without its Python class.
    """
    from pufferlib.ocean.snake import binding, snake

    env = snake.Snake(count, 18, 18, num_snakes=1, num_food=1, leave_corpse_on_death=False)
    env.reset(seed=0)
    actions = list(np.random.default_rng(0).integers(4, size=(100, count), dtype=np.int32))
    handle, taken, observations = env.c_envs, env.actions, env.observations

    def through_python() -> int:
        for row in actions:
            env.step(row)[0].copy()
        return len(actions) * count

    def through_c() -> int:
        for row in actions:
            taken[:] = row
            binding.vec_step(handle)
            observations.copy()
        return len(actions) * count

    return through_c if bare else through_python


def ours(count: int) -> Work:
    if count == 1:
        return single(gymnasium.make("Snake-v0"))
    return vector(gymnasium.make_vec("Snake-v0", count))


def snake_game(count: int) -> Work:
    name, floor = "gymnasium_snake_game:Snake-v1", {"width": 8, "height": 8}
    if count == 1:
        return single(gymnasium.make(name, **floor))
    return vector(gymnasium.make_vec(name, count, "sync", **floor))


def main(words: list[str]) -> None:
    header()
    for count in (1, 1024):
        report(f"Snake-v0, {count:,}", ours(count))
        if "pufferlib" in words:  # apart, since a process with both it and JAX hangs as it exits
            report(f"PufferLib, {count:,}", pufferlib_batch(count, bare=False))
            report(f"PufferLib's bare C call, {count:,}", pufferlib_batch(count, bare=True))
        else:
            report(f"gymnasium-snake-game, {count:,}", snake_game(count))
            report(f"Jumanji, {count:,}", jumanji_batch(count))


if __name__ == "__main__":
    main(sys.argv[1:])
