"""The kinds of learner: one entry in `KINDS` each. Their code is imported when it is used."""

import contextlib
import pkgutil
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from snake_agents.agent import Agent, as_arrays
from snake_agents.config import Settings
from snake_agents.learning import Arrays, Learner
from snake_env.errors import InputError

if TYPE_CHECKING:
    from snake_zoo.runs.recipe import Recipe

GENTLE_RATE = 0.1  # of its first learning rate, for a network that is trained further


class Range(Settings):
    low: int | float
    high: int | float
    log: bool = False


Space = Mapping[str, Range | list[Any]]


@dataclass(frozen=True)
class Kind:
    config: str
    """Its settings class, as module:name. The class's `kind` field is the key in `KINDS`."""
    method: str
    """How tables describe its agents."""
    code: tuple[str, ...]
    """The modules and packages that hold the learner, so that an edit can be noticed."""
    learner: Callable[["Recipe"], Learner]
    player: Callable[["Recipe", Arrays], Agent]
    search: Callable[[Any], Space] = lambda config: {}
    """From its config, what `tune` tries unless the recipe says otherwise."""
    warm: Callable[[Any], dict[str, Any]] = lambda config: {}
    """From its config, the settings for going on from trained weights."""
    export: Callable[["Recipe", Arrays], Any] | None = None
    """A Stable-Baselines3 model with these weights."""
    uses_torch: bool = True

    @property
    def config_class(self) -> type[Settings]:
        found: type[Settings] = pkgutil.resolve_name(self.config)
        return found


def _table_learner(recipe: "Recipe") -> Learner:
    from snake_agents.tabular.learner import TabularLearner

    return TabularLearner(recipe.env.make(), recipe.agent, recipe.seed, recipe.env.score_key)


def _table_player(recipe: "Recipe", weights: Arrays) -> Agent:
    from snake_agents.tabular.table import TableAgent, table_shape

    observations, actions = _spaces(recipe)
    _require_fit(weights, {"q": table_shape(observations, actions)})
    return TableAgent(weights["q"], observations)


def _dqn_learner(recipe: "Recipe") -> Learner:
    from snake_agents.dqn.learner import DQN

    task, config = recipe.env, recipe.agent
    envs = task.make_vec(config.num_envs)
    return DQN(envs, config, recipe.seed, task.frame_stack, task.score_key, task.fatal_reward)


def _network_player(recipe: "Recipe", weights: Arrays) -> Agent:
    from snake_agents.networks.q_network import NetworkAgent, QNetwork

    spaces, config = _spaces(recipe), recipe.agent
    with _no_larger_than(weights):
        network = QNetwork(*spaces, config.network, getattr(config, "dueling", False))
    _load(network, weights)
    return NetworkAgent(network)


def _sb3_dqn_learner(recipe: "Recipe") -> Learner:
    from snake_agents.sb3_dqn import SB3Learner

    task, config = recipe.env, recipe.agent
    return SB3Learner(task.make_sb3(config.num_envs), config, recipe.seed, task.score_key)


def _sb3_dqn_export(recipe: "Recipe", weights: Arrays) -> Any:
    from snake_agents.sb3_export import exported_dqn

    player: Any = _network_player(recipe, weights)
    return exported_dqn(player.network, recipe.env.make_sb3(1), recipe.agent)


def _ppo_learner(recipe: "Recipe") -> Learner:
    from snake_agents.sb3_ppo import PPOLearner

    task, config = recipe.env, recipe.agent
    return PPOLearner(task.make_sb3(config.num_envs), config, recipe.seed, task.score_key)


def _ppo_player(recipe: "Recipe", weights: Arrays) -> Agent:
    from snake_agents.sb3_ppo import PolicyAgent, actor_weights

    player: Any = _network_player(recipe, actor_weights(weights))
    return PolicyAgent(player.network)


def _ppo_export(recipe: "Recipe", weights: Arrays) -> Any:
    from snake_agents.sb3_ppo import exported_ppo

    return exported_ppo(weights, recipe.env.make_sb3(1), recipe.agent)


def _champion_learner(recipe: "Recipe") -> Learner:
    from snake_agents.planners.champion_learner import ChampionLearner

    return ChampionLearner(recipe.env.make_vec(recipe.agent.num_envs), recipe.agent, recipe.seed)


def _champion_player(recipe: "Recipe", weights: Arrays) -> Agent:
    from snake_agents.planners.champion import Champion

    spaces = _spaces(recipe)
    with _no_larger_than(weights):
        player = Champion(*spaces, recipe.agent)
    _load(player.network, weights)
    return player


def _needs_its_function(recipe: "Recipe", *_: Any) -> Any:
    raise InputError(
        f"{recipe.name} is a user's own learner, so its run folder holds no agent. If it yielded a "
        "Stable-Baselines3 model, name the folder's model.zip; otherwise train the function again"
    )


def _gentler(config: Any) -> dict[str, Any]:
    rate = config.learning_rate
    start = rate.start * GENTLE_RATE
    return {"learning_rate.start": start, "learning_rate.end": min(rate.end, start)}


def _as_at_the_end(*schedules: str) -> Callable[[Any], dict[str, Any]]:
    return lambda config: {name: getattr(config, name).end for name in schedules}


def _dqn_search(config: Any) -> Space:
    return {
        "agent.learning_rate.start": Range(low=1e-4, high=1e-2, log=True),
        "agent.gamma.end": [0.95, 0.98, 0.99, 0.995, 0.998],
        "agent.n_steps": Range(low=1, high=min(32, config.most_n_steps), log=True),
        "agent.target_period": Range(low=5, high=500, log=True),
    }


KINDS = {
    "tabular": Kind(
        config="snake_agents.config:TabularConfig",
        method="table",
        code=("snake_agents.tabular",),
        learner=_table_learner,
        player=_table_player,
        search=lambda config: {
            "agent.alpha.start": Range(low=0.01, high=1.0, log=True),
            "agent.alpha.end": Range(low=1e-4, high=0.1, log=True),
            "agent.epsilon.end": Range(low=1e-3, high=0.3, log=True),
            "agent.gamma": [0.9, 0.95, 0.99, 0.995, 0.999],
        },
        warm=_as_at_the_end("alpha", "epsilon"),
        uses_torch=False,
    ),
    "dqn": Kind(
        config="snake_agents.config:DQNConfig",
        method="network alone",
        code=("snake_agents.dqn", "snake_agents.networks"),
        learner=_dqn_learner,
        player=_network_player,
        search=_dqn_search,
        warm=lambda config: _gentler(config) | _as_at_the_end("epsilon", "gamma")(config),
    ),
    "sb3-dqn": Kind(
        config="snake_agents.config:SB3Config",
        method="network alone",
        code=("snake_agents.sb3_dqn", "snake_agents.networks"),
        learner=_sb3_dqn_learner,
        player=_network_player,
        search=_dqn_search,
        warm=lambda config: _gentler(config) | _as_at_the_end("epsilon", "gamma")(config),
        export=_sb3_dqn_export,
    ),
    "sb3-ppo": Kind(
        config="snake_agents.sb3_ppo:PPOConfig",
        method="network alone",
        code=("snake_agents.sb3_ppo", "snake_agents.networks"),
        learner=_ppo_learner,
        player=_ppo_player,
        search=lambda config: {
            "agent.learning_rate.start": Range(low=3e-4, high=1e-2, log=True),
            "agent.gamma.end": [0.98, 0.99, 0.995, 0.998],
            "agent.gae_lambda": [0.8, 0.9, 0.95],
            "agent.entropy_weight.start": Range(low=1e-4, high=0.03, log=True),
            "agent.epochs": Range(low=1, high=8),
        },
        warm=lambda config: _gentler(config) | _as_at_the_end("entropy_weight", "gamma")(config),
        export=_ppo_export,
    ),
    "champion": Kind(
        config="snake_agents.config:ChampionConfig",
        method="network with search",
        code=("snake_agents.planners", "snake_agents.networks"),
        learner=_champion_learner,
        player=_champion_player,
        search=lambda config: {
            "agent.learning_rate.start": Range(low=3e-4, high=1e-2, log=True),
            "agent.careful_from": Range(low=0.2, high=0.6),
        },
        warm=_gentler,
    ),
    "own": Kind(
        config="snake_zoo.runs.own_learner:OwnConfig",
        method="your own",
        code=(),
        learner=_needs_its_function,
        player=_needs_its_function,
        uses_torch=False,
    ),
}


def make_learner(recipe: "Recipe") -> Learner:
    recipe.env.require_fit(recipe.agent)
    return recipe.kind.learner(recipe)


def make_player(recipe: "Recipe", weights: Arrays) -> Agent:
    return ready_to_play(recipe.kind.player(recipe, weights), recipe)


def ready_to_play(agent: Agent, recipe: "Recipe") -> Agent:
    """One that learned among the legal moves alone knows nothing of the others."""
    if getattr(recipe.agent, "safe_moves", False) and recipe.env.masks_are_rules:
        agent.wants_masks = True
    return agent


@contextlib.contextmanager
def using_threads(recipe: "Recipe") -> Iterator[None]:
    if not recipe.kind.uses_torch:
        yield
        return
    import torch

    before = torch.get_num_threads()
    torch.set_num_threads(recipe.threads)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def _spaces(recipe: "Recipe") -> tuple[Any, Any]:
    env = recipe.env.make()
    env.close()
    return as_arrays(env.observation_space), env.action_space


def _no_larger_than(weights: Arrays) -> contextlib.AbstractContextManager[Any]:
    """Refuses a layer that the weights cannot fill before its memory is taken."""
    import torch

    largest = max((array.size for array in weights.values()), default=0)

    class Guard(torch.overrides.TorchFunctionMode):
        def __torch_function__(
            self, function: Any, _: Any, arguments: Any = (), keywords: Any = None
        ) -> Any:
            shape = arguments[0] if function is torch.empty and arguments else None
            if isinstance(shape, tuple) and torch.Size(shape).numel() > largest:
                raise _misfit(f"it has no array of shape {shape}")
            return function(*arguments, **keywords or {})

    return Guard()


def _load(network: Any, weights: Arrays) -> None:
    from snake_agents.networks.tensors import load_arrays

    _require_fit(weights, {name: tuple(part.shape) for name, part in network.state_dict().items()})
    load_arrays(network, weights)


def _require_fit(weights: Arrays, needed: Mapping[str, tuple[int, ...]]) -> None:
    found = {name: array.shape for name, array in weights.items()}
    for name in sorted(found.keys() | needed.keys()):
        if found.get(name) != needed.get(name):
            raise _misfit(f"{name} has shape {found.get(name)} where {needed.get(name)} is needed")


def _misfit(reason: str) -> InputError:
    return InputError(
        f"weights.safetensors does not fit the env and agent in recipe.toml: {reason}"
    )
