"""FrozenLake's keywords, checked, since FrozenLake itself accepts anything."""

from typing import Annotated, Any

from gymnasium.envs.toy_text.frozen_lake import MAPS, generate_random_map
from pydantic import Field, ValidationError

from snake_agents.config import Settings
from snake_env.checks import one_of
from snake_env.textfiles import read_map

MOVES = {"left": (-1, 0), "down": (0, 1), "right": (1, 0), "up": (0, -1)}  # (x, y), by action
MAX_SIDE = 256
STEPS_PER_SIDE = 25  # as in Gymnasium's own lakes: 100 steps for 4x4 and 200 for 8x8


class RandomMap(Settings):
    size: Annotated[int, Field(ge=2, le=MAX_SIDE)]
    # Much below this, a map with a way to the goal is so rare that drawing one may never end.
    frozen: Annotated[float, Field(ge=0.6, le=1)] = 0.8
    seed: Annotated[int, Field(ge=0)] = 0


def resolve(keywords: dict[str, Any], time_limit: int) -> dict[str, Any]:
    """The keywords with the user's map inline, and a time limit that fits it."""
    one_of("env.map_name", keywords.get("map_name", "4x4"), MAPS)
    if not isinstance(slippery := keywords.get("is_slippery", True), bool):
        raise ValueError(f"env.is_slippery must be true or false, not {slippery!r}")
    rate = keywords.get("success_rate", 0)
    if not isinstance(rate, int | float) or not 0 <= rate <= 1:
        raise ValueError(f"env.success_rate must be a number from 0 to 1, not {rate!r}")
    rewards = keywords.get("reward_schedule", [1, 0, 0])
    if (
        not isinstance(rewards, list | tuple)
        or [type(r) in (int, float) for r in rewards] != [True] * 3
    ):
        raise ValueError(f"env.reward_schedule must be [goal, hole, frozen], not {rewards!r}")
    if "desc" not in keywords:
        return keywords
    rows = _rows(keywords["desc"])
    limit = max(time_limit, STEPS_PER_SIDE * max(len(rows), len(rows[0])))
    return {"max_episode_steps": limit} | keywords | {"desc": rows}


def _rows(source: Any) -> list[str]:
    if isinstance(source, dict):
        try:
            wanted = RandomMap(**source)
        except ValidationError:
            raise ValueError(
                f"env.desc: a random map takes size (2 to {MAX_SIDE}), frozen (0.6 to 1) and "
                f"seed, not {source}"
            ) from None
        source = generate_random_map(wanted.size, wanted.frozen, wanted.seed)
    rows = read_map(source, "the lake map", "SFHG")
    if max(len(rows), len(rows[0])) > MAX_SIDE:
        raise ValueError(f"the lake map is over the limit of {MAX_SIDE} cells a side")
    for letter, meaning in (("S", "start"), ("G", "goal")):
        if letter not in "".join(rows):
            raise ValueError(f"the lake map has no {meaning}; mark a cell with {letter}")
    return rows
