"""From a recipe to its learner, and from saved weights to its player. Torch loads on demand."""

import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING

from snake_agents.agent import Agent
from snake_agents.config import ChampionConfig, DQNConfig, TabularConfig
from snake_agents.learning import Arrays, Learner
from snake_agents.tabular.table import TableAgent, table_shape
from snake_zoo.runs.recipe import Recipe
from snake_zoo.tasks.env_spec import EnvSpec

if TYPE_CHECKING:
    from stable_baselines3.common.vec_env import VecEnv


def make_learner(recipe: Recipe) -> Learner:
    env, config = recipe.env, recipe.agent
    if isinstance(config, TabularConfig):
        from snake_agents.tabular.learner import TabularLearner

        return TabularLearner(env.make(), config, recipe.seed, env.score_key)
    if isinstance(config, DQNConfig):
        from snake_agents.dqn.learner import DQN

        frame_stack = env.keywords.get("frame_stack") if env.is_snake else None
        return DQN(env.make_vec(config.num_envs), config, recipe.seed, frame_stack, env.score_key)
    if isinstance(config, ChampionConfig):
        from snake_agents.planners.champion_learner import ChampionLearner

        return ChampionLearner(env.make_vec(config.num_envs), config, recipe.seed)
    from snake_agents.sb3_dqn import SB3Learner

    return SB3Learner(make_sb3_envs(env, config.num_envs), config, recipe.seed, env.score_key)


def make_sb3_envs(env: EnvSpec, num_envs: int) -> "VecEnv":
    from stable_baselines3.common.vec_env import DummyVecEnv

    from snake_env.sb3 import SnakeVecEnv

    if env.is_snake:
        return SnakeVecEnv(num_envs, **env.keywords)
    return DummyVecEnv([env.make] * num_envs)


def make_player(recipe: Recipe, weights: Arrays) -> Agent:
    env, config = recipe.env.make(), recipe.agent
    spaces = env.observation_space, env.action_space
    shapes = {name: array.shape for name, array in weights.items()}
    if isinstance(config, TabularConfig):
        _require_fit(shapes, {"q": table_shape(*spaces)})
        return TableAgent(weights["q"])
    from snake_agents.networks.q_network import NetworkAgent, QNetwork
    from snake_agents.networks.tensors import load_arrays, module_arrays
    from snake_agents.planners.champion import Champion

    player: Champion | NetworkAgent
    if isinstance(config, ChampionConfig):
        player = Champion(*spaces, config)
    elif isinstance(config, DQNConfig):
        player = NetworkAgent(QNetwork(*spaces, config.network, config.dueling))
    else:
        player = NetworkAgent(QNetwork(*spaces, config.network))
    _require_fit(
        shapes, {name: array.shape for name, array in module_arrays(player.network).items()}
    )
    load_arrays(player.network, weights)
    return player


@contextlib.contextmanager
def using_threads(recipe: Recipe) -> Iterator[None]:
    if isinstance(recipe.agent, TabularConfig):
        yield
        return
    import torch

    before = torch.get_num_threads()
    torch.set_num_threads(recipe.threads)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def _require_fit(found: dict[str, tuple[int, ...]], needed: dict[str, tuple[int, ...]]) -> None:
    for name in sorted(found.keys() | needed.keys()):
        if found.get(name) != needed.get(name):
            raise ValueError(
                f"weights.safetensors does not fit the env and agent in recipe.toml: {name} has "
                f"shape {found.get(name)} where {needed.get(name)} is needed"
            )
