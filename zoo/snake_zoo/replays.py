"""Playing an agent one step at a time, and saving that as a GIF. Needs no display."""

import io
import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from PIL import Image

from snake_zoo.loading import ZooAgent

MAX_FRAMES = 1500
LONGEST_GAME_SECONDS, FRAME_MILLISECONDS, END_MILLISECONDS = 20, (30, 200), 2000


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


def record_gif(agent: ZooAgent, seed: int = 0, width: int | None = None) -> bytes:
    """One whole episode. A very long one is shown at every few steps."""
    with agent.make_env("rgb_array") as env:
        actions = [moment.action for moment in episode(agent, env, seed)]
        stride = -(-len(actions) // MAX_FRAMES)

        def pictures() -> Iterator[Image.Image]:
            env.reset(seed=seed)
            for step, action in enumerate(actions):
                if step % stride == 0 or action is None:
                    picture = Image.fromarray(np.asarray(env.render()))
                    if width:
                        picture.thumbnail((width, 2 * width))
                    yield picture
                if action is not None:
                    env.step(action)

        # One palette for all frames, so that colours hold still and only changes are stored.
        count = len(range(0, len(actions) - 1, stride)) + 1
        samples = list(itertools.islice(pictures(), (count - 1) % -(-count // 8), None, -(-count // 8)))
        palette = Image.fromarray(np.concatenate(samples)).quantize(128, Image.Quantize.MAXCOVERAGE)
        first, *rest = (picture.quantize(palette=palette, dither=Image.Dither.NONE) for picture in pictures())
    duration = int(np.clip(1000 * LONGEST_GAME_SECONDS / count, *FRAME_MILLISECONDS))
    file = io.BytesIO()
    durations = [duration] * len(rest) + [END_MILLISECONDS]
    first.save(file, "GIF", save_all=True, append_images=rest, duration=durations, loop=0)
    return file.getvalue()
