"""Multi-step returns: the rewards that followed a stored step, and where to bootstrap."""

import numpy as np

from snake_env.codes import Array
from snake_env.jit import compiled


@compiled
def follow(
    slots: Array,
    times: Array,
    envs: Array,
    last_times: Array,
    gamma: float,
    trace_decay: float,
    cut: bool,
) -> tuple[Array, Array, Array]:
    """For each (time, env) of the memory: the return, its last state's discount and that time.

    G_t = r_t + gamma ((1 - lambda) V_(t+1) + lambda G_(t+1)) up to `last_times`, where V is the
    greedy value that was stored while acting. With lambda = 1 that is the plain n-step return.

    Q-learning is about greedy play, so with `cut` a return ends before an exploratory move, as in
    Watkins's Q(lambda). Otherwise a random crash is blamed on the good moves before it.
    """
    returns, discounts = np.zeros(len(times), np.float32), np.ones(len(times), np.float32)
    ends = times.copy()
    for i, env in enumerate(envs):
        while True:
            step = slots[ends[i] % len(slots), env]
            returns[i] += discounts[i] * step.reward
            discounts[i] *= gamma
            ends[i] += 1
            following = slots[ends[i] % len(slots), env]
            if step.ended or ends[i] == last_times[i] or (cut and following.explored):
                break
            returns[i] += discounts[i] * (1 - trace_decay) * following.value
            discounts[i] *= trace_decay
    return returns, discounts, ends
