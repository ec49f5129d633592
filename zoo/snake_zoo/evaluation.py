"""The one evaluation loop: greedy play, no action mask, and game i on seed + i."""

from collections import Counter
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from snake_agents.tabular import exact
from snake_agents.tabular.model import Model, model_of
from snake_env.checks import whole_number
from snake_env.codes import Array
from snake_zoo.tasks.env_spec import EnvSpec

# Four ranges that never meet: reported games start from 0, then come the games that score tuning
# trials, those that choose a run's checkpoint and, from 2**32, training episodes.
TUNING_SEED, CHECKPOINT_SEED = 2**30, 2**31
MAX_EPISODES = 10_000_000
SNAKE_BATCH_CELLS, OTHER_BATCH = 150_000, 100


class Player(Protocol):
    def predict(
        self,
        observation: Any,
        state: Any = ...,
        episode_start: Any = ...,
        deterministic: bool = ...,
    ) -> tuple[Any, Any]: ...


@dataclass(frozen=True)
class Results:
    """One entry for each game."""

    scores: Array  # fruits on Snake, otherwise the return
    lengths: Array
    outcomes: Array  # Snake's own; "won" or "hole" on a lake; otherwise "ended" or "time limit"

    @property
    def won(self) -> Array:
        won: Array = self.outcomes == "won"
        return won

    def outcome_counts(self) -> dict[str, int]:
        return dict(Counter(self.outcomes.tolist()).most_common())

    @classmethod
    def joined(cls, parts: list["Results"]) -> "Results":
        columns = zip(*((part.scores, part.lengths, part.outcomes) for part in parts), strict=True)
        return cls(*map(np.concatenate, columns))


def evaluate(agent: Any, episodes: int = 1000, seed: int = 0) -> Results:
    """Play an agent from `snake_zoo.load` on its own env."""
    whole_number("seed", seed, 0, TUNING_SEED - MAX_EPISODES)
    return play(agent, agent.env, episodes, seed)


def play(player: Player, env: EnvSpec, episodes: int, seed: int) -> Results:
    whole_number("episodes", episodes, 1, MAX_EPISODES)
    batch = OTHER_BATCH
    if env.is_snake:
        single: Any = env.make().unwrapped
        batch = max(1, SNAKE_BATCH_CELLS // single.games.board.walls.size)
    return Results.joined(
        [
            _play_batch(player, env, min(batch, episodes - first), seed + first)
            for first in range(0, episodes, batch)
        ]
    )


def exact_score(player: Player, model: Model) -> float:
    return exact.policy_return(
        model, _actions(player, np.arange(len(model.outcomes)), None, True)[0]
    )


def exact_figures(player: Player, env: EnvSpec) -> dict[str, float]:
    """The true score and the optimum, for envs whose transition table is known."""
    if (model := model_of(env.make())) is None:
        return {}
    return {"exact": exact_score(player, model), "optimum": exact.optimal_return(model)}


def _play_batch(player: Player, env: EnvSpec, count: int, seed: int) -> Results:
    envs = env.make_vec(count)
    observations, _ = envs.reset(seed=seed)
    scores, lengths = np.zeros(count), np.zeros(count, np.int64)
    outcomes = np.full(count, "time limit", object)
    actions, playing, state, step = np.zeros(count, np.int64), np.ones(count, bool), None, 0
    while playing.any():
        # A player that keeps state must go on seeing the whole batch.
        shown = playing if state is None else slice(None)
        actions[shown], state = _actions(player, observations[shown], state, step == 0)
        observations, rewards, terminated, truncated, info = envs.step(actions)
        step += 1
        if env.score_key is None:
            scores += rewards * playing
        for game in (playing & (terminated | truncated)).nonzero()[0]:
            playing[game], lengths[game] = False, step
            if env.is_snake:
                scores[game] = info["fruits"][game]
                if "outcome" in info and info["_outcome"][game]:
                    outcomes[game] = info["outcome"][game]
            elif terminated[game] and env.is_lake:
                letters = envs.get_attr("desc")[game]  # type: ignore[attr-defined]
                outcomes[game] = "won" if letters.flat[observations[game]] == b"G" else "hole"
            elif terminated[game]:
                outcomes[game] = "ended"
    envs.close()
    return Results(scores, lengths, outcomes)


def _actions(player: Player, observations: Array, state: Any, first: bool) -> tuple[Array, Any]:
    starts = np.full(len(observations), first)
    answer = player.predict(observations, state=state, episode_start=starts, deterministic=True)
    actions = np.asarray(answer[0]) if isinstance(answer, tuple) and len(answer) == 2 else None
    if actions is None or actions.shape != starts.shape or actions.dtype.kind not in "iu":
        raise ValueError(
            f"given a batch of {len(observations)} observations, predict must return (actions, "
            "state) with one integer action for each"
        )
    return actions, answer[1]
