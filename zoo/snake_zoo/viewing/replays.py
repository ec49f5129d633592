"""Playing an agent one step at a time, and saving that as a GIF. Needs no display."""

import io
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from PIL import Image

from snake_zoo.runs.loading import ZooAgent

MAX_FRAMES, MAX_PIXELS, PALETTE_SAMPLES = 1500, 300_000_000, 8
LONGEST_GAME_SECONDS, FRAME_MILLISECONDS, END_MILLISECONDS = 25, (40, 200), 2000


class Moment(NamedTuple):
    observation: Any
    action: Any  # the agent's next one; None once the episode has ended


def episode(agent: ZooAgent, env: gymnasium.Env[Any, Any], seed: int | None) -> Iterator[Moment]:
    """Each position of one episode. The env shows that position until the next is asked for."""
    observation, _ = env.reset(seed=seed)
    state, ended, first = None, False, True
    while not ended:
        actions, state = agent.predict(np.asarray(observation)[None], state, np.array([first]))
        action = int(actions[0])
        yield Moment(observation, action)
        observation, _, terminated, truncated, _ = env.step(action)
        ended, first = terminated or truncated, False
    yield Moment(observation, None)


def record_gif(agent: ZooAgent, seed: int = 0) -> bytes:
    """One whole episode. A very long one is shown at every few steps."""
    with agent.make_env("rgb_array") as env:
        actions = [moment.action for moment in episode(agent, env, seed)]

        def pictures(limit: int) -> Iterator[Any]:
            stride = math.ceil(len(actions) / limit)
            env.reset(seed=seed)
            for step, action in enumerate(actions):
                if step % stride == 0 or action is None:
                    yield env.render()
                if action is not None:
                    env.step(action)

        # One palette for all frames, so that colours hold still and only changes are stored.
        samples = Image.fromarray(np.concatenate(list(pictures(PALETTE_SAMPLES))))
        palette = samples.quantize(method=Image.Quantize.FASTOCTREE)
        first, *rest = (
            Image.fromarray(picture).quantize(palette=palette, dither=Image.Dither.NONE)
            for picture in pictures(
                min(MAX_FRAMES, MAX_PIXELS * PALETTE_SAMPLES // math.prod(samples.size))
            )
        )
    duration = int(np.clip(1000 * LONGEST_GAME_SECONDS / len(rest), *FRAME_MILLISECONDS))
    durations = [duration] * len(rest) + [END_MILLISECONDS]
    file = io.BytesIO()
    first.save(file, "GIF", save_all=True, append_images=rest, duration=durations, loop=0)
    return file.getvalue()
