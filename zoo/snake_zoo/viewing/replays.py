"""Playing an agent one step at a time, and saving that as a GIF. Needs no display."""

import contextlib
import io
import math
import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from snake_env.checks import whole_number
from snake_env.codes import Array
from snake_env.errors import InputError
from snake_zoo.evaluation import next_action
from snake_zoo.runs.loading import ZooAgent, as_agent
from snake_zoo.tasks import Task
from snake_zoo.tasks.task import Env
from snake_zoo.viewing.documents import Block, Document, Note, Pictures

# A game of up to so many steps is shown whole. In a time lapse little stays the same from one frame
# to the next, so each costs far more bytes.
WHOLE_GAME_STEPS, TIME_LAPSE_FRAMES, TIME_LAPSE_COLOURS = 1000, 100, 32
MAX_PIXELS, PALETTE_SAMPLES = 200_000_000, 8
GAME_SECONDS, FRAME_MILLISECONDS, END_MILLISECONDS = 15, (30, 200), 2000


class Moment(NamedTuple):
    observation: Any
    action: int | None  # the agent's next one; None once the episode has ended


@dataclass(repr=False)
class Replay(Document):
    title: str
    seed: int
    actions: list[int]
    gif: bytes

    def blocks(self, page: bool) -> Iterator[Block]:
        if page:
            yield Pictures("", {"": self.gif})
        yield Note(f"{self.title}: the game of seed {self.seed}, {len(self.actions):,} steps")

    def to_json(self) -> dict[str, Any]:
        return {"agent": self.title, "seed": self.seed, "actions": self.actions}

    def _formats(self) -> dict[str, Callable[[], str | bytes]]:
        return {".gif": lambda: self.gif} | super()._formats()


def replay(
    agent: Any,
    *,
    seed: int = 0,
    env: Mapping[str, Any] | None = None,
    values: bool = False,
    trust: bool = False,
) -> Replay:
    """One game as a GIF; a long one as a time lapse. `values` adds bars for the action values."""
    player = as_agent(agent, env, trust)
    require_pictures(player.env)
    actions = actions_of(player, player.env, whole_number("seed", seed, 0, 2**63))
    gif = record_gif(player.env, seed, actions, player if values else None)
    return Replay(player.name, seed, actions, gif)


def episode(agent: ZooAgent, env: Env, seed: int) -> Iterator[Moment]:
    """Each position of one episode. The env shows that position until the next is asked for."""
    observation, _ = env.reset(seed=seed)
    state, ended, first = None, False, True
    while not ended:
        action, state = next_action(agent, env, observation, state, first)
        yield Moment(observation, action)
        observation, _, terminated, truncated, _ = env.step(action)
        ended, first = terminated or truncated, False
    yield Moment(observation, None)


def actions_of(agent: ZooAgent, task: Task, seed: int) -> list[int]:
    with contextlib.closing(task.make()) as env:
        return [action for _, action in episode(agent, env, seed) if action is not None]


def has_pictures(task: Task) -> bool:
    with contextlib.closing(task.make()) as env:
        return "rgb_array" in env.metadata.get("render_modes", ())


def require_pictures(task: Task) -> None:
    if not has_pictures(task):
        raise InputError(f'{task.id} cannot be shown: it has no render mode "rgb_array"')


def record_gif(task: Task, seed: int, actions: list[int], valuer: ZooAgent | None = None) -> bytes:
    """The game that these actions make, with the action values of `valuer` if there is one."""
    with _off_screen(), task.make(render_mode="rgb_array") as env:
        # One palette for all frames, so that colours hold still and only changes are stored.
        samples = list(_pictures(env, seed, actions, PALETTE_SAMPLES, valuer))
        whole = len(actions) <= min(WHOLE_GAME_STEPS, MAX_PIXELS * 3 // samples[0].size)
        palette = Image.fromarray(np.concatenate(samples)).quantize(
            255 if whole else TIME_LAPSE_COLOURS, Image.Quantize.FASTOCTREE
        )
        count = len(actions) if whole else TIME_LAPSE_FRAMES
        first, *rest = (
            Image.fromarray(picture).quantize(palette=palette, dither=Image.Dither.NONE)
            for picture in _pictures(env, seed, actions, count, valuer)
        )
    duration = int(np.clip(1000 * GAME_SECONDS / len(rest), *FRAME_MILLISECONDS))
    durations = [duration] * len(rest) + [END_MILLISECONDS]
    file = io.BytesIO()
    first.save(file, "GIF", save_all=True, append_images=rest, duration=durations, loop=0)
    return file.getvalue()


def _pictures(
    env: Env, seed: int, actions: list[int], count: int, valuer: ZooAgent | None
) -> Iterator[Array]:
    """About so many, evenly spread, and the last position."""
    from snake_env.drawing import to_array
    from snake_zoo.viewing.panel import values_of, with_panel

    def picture(action: int | None) -> Array:
        frame: Any = env.render()
        values = values_of(valuer, observation) if valuer else {}
        if valuer and not values:
            raise InputError(f"{valuer.name} has no action values to show; leave out `values`")
        return to_array(with_panel(frame, (), values, action)) if values else np.asarray(frame)

    observation, _ = env.reset(seed=seed)
    stride = math.ceil(len(actions) / count)
    for step, action in enumerate(actions):
        if step % stride == 0:
            yield picture(action)
        observation, _, terminated, truncated, _ = env.step(action)
        if terminated or truncated:
            break
    yield picture(None)


@contextlib.contextmanager
def _off_screen() -> Iterator[None]:
    """Gymnasium's own envs open the display and the sound device even to draw into an array."""
    added = {"SDL_VIDEODRIVER", "SDL_AUDIODRIVER"} - os.environ.keys()
    os.environ.update(dict.fromkeys(added, "dummy"))
    try:
        yield
    finally:
        for name in added:
            del os.environ[name]
