"""A Gymnasium id and its keywords, with all that the zoo needs to know about such an env."""

import contextlib
import functools
import inspect
import math
import warnings
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import gymnasium
from gymnasium.envs.registration import load_env_creator
from gymnasium.vector import AutoresetMode, VectorEnv
from pydantic import BaseModel, ConfigDict

from snake_agents.agent import Agent, Player, checked_actions
from snake_agents.tabular import exact
from snake_agents.tabular.model import Model, model_of
from snake_env.checks import whole_number
from snake_env.codes import Array
from snake_env.errors import InputError
from snake_zoo.catalog import nearest
from snake_zoo.tasks import vectors
from snake_zoo.tasks.games import Games, SeparateGames, batches
from snake_zoo.tasks.keywords import describe, is_finite, plain, undotted

if TYPE_CHECKING:
    from stable_baselines3.common.vec_env import VecEnv

Env = gymnasium.Env[Any, Any]
DEFAULT_TIME_LIMIT = 1000  # for envs that have none, where a greedy policy may walk for ever
MAX_TIME_LIMIT = 10_000_000
GAMES_AT_ONCE = 100
SAMENESS_MOVES = 500  # that a user's player must repeat, to be scored exactly


class Task(BaseModel):
    """Any env with Discrete actions. Subclasses override what they know better."""

    model_config = ConfigDict(extra="allow", frozen=True, defer_build=True)

    id: str

    score_key: ClassVar[str | None] = None
    """The info entry that scores an episode. Without one, its return does."""
    has_wins: ClassVar[bool] = False
    masks_are_rules: ClassVar[bool] = True
    """Whether `action_masks()` says what is legal. If it only says what is wise, play is blind."""
    board_keywords: ClassVar[tuple[str, ...]] = ()
    """Ways to say which board is played. Each replaces the others."""
    view_keywords: ClassVar[tuple[str, ...]] = ()
    """They change what an agent sees and does, and leave the problem as it is."""
    own_keywords: ClassVar[tuple[str, ...]] = ()
    """They are for `wrap`, and are not passed to the env."""

    def __hash__(self) -> int:
        return hash(repr(self))

    @classmethod
    def covers(cls, env_id: str, keywords: Mapping[str, Any]) -> bool:
        return True

    @classmethod
    def candidates(cls, observations: gymnasium.Space[Any]) -> list[dict[str, Any]]:
        """`[env]` tables that might have this observation space."""
        return []

    # What it is

    @property
    def keywords(self) -> dict[str, Any]:
        return dict(self.model_extra or {})

    @property
    def settings(self) -> dict[str, Any]:
        """The keywords, with those that the id stands for."""
        return gymnasium.spec(self.id).kwargs | self.keywords

    @property
    def board(self) -> dict[str, Any]:
        return {key: value for key, value in self.keywords.items() if key in self.board_keywords}

    @property
    def view(self) -> dict[str, Any]:
        """What an agent sees and does, with the defaults filled in."""
        settings = self._defaults() | self.settings
        return {key: settings.get(key) for key in self.view_keywords + self.own_keywords}

    @property
    def sight(self) -> str:
        """What an agent is shown, in a word or two."""
        return "state"

    @property
    def frame_stack(self) -> int | None:
        """How many frames an observation holds, if it is known to be a stack."""
        return None

    @property
    def fatal_reward(self) -> float | None:
        """The reward for a move that `action_masks()` rules out, if it is known to end the game."""
        return None

    @property
    def limits(self) -> dict[str, int | None]:
        """What cuts an episode short."""
        usual = gymnasium.spec(self.id).max_episode_steps or DEFAULT_TIME_LIMIT
        return {"max_episode_steps": self.keywords.get("max_episode_steps", usual)}

    @property
    def title(self) -> str:
        """Equal for two tasks that pose the same problem, however their keywords are written."""
        spec = gymnasium.spec(self.id)
        usual = self._defaults() | spec.kwargs
        usual["max_episode_steps"] = spec.max_episode_steps or DEFAULT_TIME_LIMIT
        details = [
            describe(key, value)
            for key, value in sorted(self.keywords.items())
            if key not in self.view_keywords + self.own_keywords
            and plain(value) != plain(usual.get(key))
        ]
        return ", ".join([self.id, *details])

    @property
    def score_name(self) -> str:
        return self.score_key or "return"

    def score_bounds(self) -> tuple[float, float]:
        """The least and the most that one game can score."""
        return -math.inf, math.inf

    def most_scores(self, seeds: range) -> Array | None:
        """The most that the game of each seed can score, if scores count parts of such a whole."""
        return None

    @property
    def draws_boards(self) -> bool:
        """Whether games are on different boards, so that only shares of the most compare."""
        return False

    def seen_boards(self, training: "Task") -> list[str]:
        """What to say if these boards, taken for unseen ones, are among those of `training`."""
        return []

    def action_names(self, count: int) -> list[str]:
        return [f"action {index}" for index in range(count)]

    def describe_states(self, observations: Array) -> list[dict[str, str]]:
        """The columns that name each state in a Q-table."""
        return [{"state": str(state).strip("[]")} for state in observations.tolist()]

    def grid(self) -> Array | None:
        """The map's letters, for an env whose states are the cells of one."""
        return None

    def outcome(self, env: Env, terminated: bool, info: dict[str, Any]) -> str:
        """How the episode that `env` has just finished came to its end."""
        return "ended" if terminated else "time limit"

    # Checking and changing it

    def updated(self, **keywords: Any) -> Self:
        """With these keywords changed, or removed by None. A dotted one changes one entry."""
        keywords = undotted(keywords, self.keywords)
        names_board = any(keywords.get(key) is not None for key in self.board_keywords)
        merged = self.model_dump(exclude=set(self.board_keywords if names_board else ())) | keywords
        return type(self)(**{key: value for key, value in merged.items() if value is not None})

    def resolved(self, folder: Path | None) -> Self:
        """Checked, with levels and maps inline. Files are read from `folder`; None forbids them."""
        self._require_known_keywords()
        task = type(self)(id=self.id, **self._checked_keywords(folder))
        limit = task.keywords.get("max_episode_steps", 1)
        whole_number("env.max_episode_steps", limit, 1, MAX_TIME_LIMIT)
        task._try_out()
        if folder is not None:  # a stored run still opens, and can be played with other limits
            task.require_an_end()
        return task

    def require_an_end(self) -> None:
        """Refuse limits under which a game might never end."""

    def require_same_view(self, other: "Task", agent: str) -> None:
        """Refuse an env that would show `agent` something else in a space of the same shape."""

    def require_fit(self, config: Any) -> None:
        """Refuse settings of a learner that would run here and learn nothing."""

    def _checked_keywords(self, folder: Path | None) -> dict[str, Any]:
        keywords, defaults = self.keywords, self._defaults()
        for key, value in self.keywords.items():
            if isinstance(defaults.get(key), bool) and value not in (True, False):
                if folder is not None:
                    raise InputError(f"env.{key} must be true or false, not {value!r}")
                keywords[key] = bool(value)  # a stored run was trained so
            elif type(defaults.get(key)) in (int, float) and isinstance(value, str):
                raise InputError(f"env.{key} must be a number, not {value!r}")
            elif not is_finite(value):
                raise InputError(f"env.{key} must be finite, not {value!r}")
        if gymnasium.spec(self.id).max_episode_steps is None:
            keywords.setdefault("max_episode_steps", DEFAULT_TIME_LIMIT)
        return keywords

    def _try_out(self) -> None:
        self.make().close()

    def _creator(self) -> Any:
        """What takes the keywords."""
        creator = gymnasium.spec(self.id).entry_point
        try:
            return load_env_creator(creator) if isinstance(creator, str) else creator
        except (ImportError, gymnasium.error.Error) as error:
            raise InputError(f"cannot make {self.id}: {error}") from None

    def _defaults(self) -> dict[str, Any]:
        parameters = inspect.signature(self._creator()).parameters.values()
        return {each.name: each.default for each in parameters if each.default is not each.empty}

    def known_keywords(self) -> set[str] | None:
        signature = inspect.getfullargspec(self._creator())
        return None if signature.varkw else {*signature.args, *signature.kwonlyargs} - {"self"}

    def takes(self, keywords: Iterable[str]) -> bool:
        known = self._table_keys()
        return known is None or known.issuperset(keywords)

    def _table_keys(self) -> set[str] | None:
        """What an `[env]` table may hold. None if the env takes any keyword."""
        if (known := self.known_keywords()) is None:
            return None
        return (known | {"id", "max_episode_steps", *self.own_keywords}) - {"render_mode"}

    def _require_known_keywords(self) -> None:
        if (known := self._table_keys()) is None:
            return
        for key in self.keywords.keys() - known:
            raise InputError(
                f"env.{key} is not a keyword of {self.id}; {nearest(key, sorted(known))}"
            )

    # Making it

    def make(self, **keywords: Any) -> Env:
        task = self.updated(**keywords)
        # An error inside a user's env is a bug to be traced, but Gymnasium's own check nothing.
        mistakes = (TypeError, ValueError) if self._is_gymnasiums else ()
        try:
            return task.wrap(gymnasium.make(self.id, **task.env_keywords))
        except (gymnasium.error.Error, *mistakes) as error:
            raise InputError(f"cannot make {self.id}: {error}") from None

    @property
    def env_keywords(self) -> dict[str, Any]:
        return {key: value for key, value in self.keywords.items() if key not in self.own_keywords}

    def wrap(self, env: Env) -> Env:
        """Apply `own_keywords`."""
        return env

    def make_many(self, count: int) -> list[Env]:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*is out of date")  # `resolved` has said it once
            return [self.make() for _ in range(count)]

    def make_vec(
        self, num_envs: int, autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP
    ) -> VectorEnv[Any, Any, Any]:
        """The env's native vector form if it has one that plays the same game."""
        spec, mode = gymnasium.spec(self.id), AutoresetMode(autoreset_mode)
        wrapped = spec.additional_wrappers or self.env_keywords != self.keywords
        # Gymnasium's own native forms cannot seed one game, which resuming exactly needs.
        if spec.vector_entry_point and not wrapped and not self._is_gymnasiums:
            keywords = self.keywords
            if spec.max_episode_steps is None and self.limits == Task(id=self.id).limits:
                keywords.pop("max_episode_steps", None)  # the zoo's own limit, for evaluations
            if (native := vectors.native(self.make(), num_envs, mode, keywords)) is not None:
                return native
        return vectors.side_by_side(self.make_many(num_envs), mode)

    def make_sb3(self, num_envs: int) -> "VecEnv":
        from stable_baselines3.common.vec_env import DummyVecEnv

        return DummyVecEnv(vectors.makers(self.make_many(num_envs)))

    def games(self, seeds: range) -> Iterator[Games]:
        """An evaluation's games, one for each seed, a batch at a time."""
        with contextlib.ExitStack() as stack:
            envs = list(map(stack.enter_context, self.make_many(len(seeds[:GAMES_AT_ONCE]))))
            for batch in batches(seeds, GAMES_AT_ONCE):
                yield SeparateGames(envs[: len(batch)], batch[0], self.score_key, self.outcome)

    @property
    def _is_gymnasiums(self) -> bool:
        return str(gymnasium.spec(self.id).entry_point).startswith("gymnasium.")

    # Judging an agent on it

    def model(self) -> Model | None:
        """The transition table, where it is the whole truth about the env."""
        return _model(self) if self._is_gymnasiums else None

    def exact_score(self, player: Player) -> float | None:
        if (model := self.model()) is None:
            return None
        actions, states = model.outcomes.shape[1], model.observations()
        policy, memory = checked_actions(player, actions, states, None, True)
        if not isinstance(getattr(player, "policy", player), Agent):
            # A user's player may remember or draw lots, and then no one table describes it.
            repeats = range(math.ceil(SAMENESS_MOVES / len(states)))
            again = (checked_actions(player, actions, states, None, True)[0] for _ in repeats)
            if memory is not None or any((each != policy).any() for each in again):
                return None
        return exact.policy_return(model, policy)

    def exact(self, player: Player) -> dict[str, float]:
        """The true score and the optimum, if they can be known."""
        score = self.exact_score(player)
        return {} if score is None else {"exact": score, "optimum": _optimum(self)}

    def fitted_settings(self, config: Any) -> dict[str, Any]:
        """Dotted settings that suit this env and learner, for recipes that say `fit_to_env`."""
        return {}

    def warnings(self) -> list[str]:
        """What to say before training starts."""
        return []

    def verdict(self, figures: dict[str, float]) -> list[str]:
        """What to say after it, given the saved agent's `exact` figures."""
        return []


def require_registered(env_id: Any) -> str:
    if not isinstance(env_id, str):
        raise InputError(f"env.id must be a Gymnasium id, not {env_id!r}")
    own = "register it first, by importing its module (`import`)"
    if ":" in env_id:
        raise InputError(
            f"a module:Id name would import code, which a recipe may not do; use the plain id and "
            f"{own}"
        )
    if env_id not in gymnasium.registry:
        name = env_id.rpartition("-v")[0] or env_id
        if versions := [known for known in gymnasium.registry if known.startswith(f"{name}-v")]:
            raise InputError(f"Gymnasium has no {env_id}; use {versions[-1]}")
        raise InputError(
            f"Gymnasium has no {env_id}. If it is your own env, {own}; otherwise "
            f"{nearest(env_id, gymnasium.registry)}"
        )
    return env_id


@functools.lru_cache(maxsize=4)
def _model(task: Task) -> Model | None:
    return model_of(task.make_many(1)[0])


@functools.lru_cache(maxsize=4)
def _optimum(task: Task) -> float:
    model = task.model()
    assert model is not None
    return exact.optimal_return(model)
