"""A user's own learner: a generator that takes `make_env` and a seed, and yields policies."""

import contextlib
import copy
import ctypes
import functools
import math
import random
import sys
import threading
import time
from collections.abc import Callable, Generator, Iterator, Mapping
from pathlib import Path
from typing import Any, Literal

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv, VectorWrapper

from snake_agents.config import Settings
from snake_agents.learning import EPISODE_SEEDS, Arrays, Budget, Tally
from snake_env.errors import InputError
from snake_zoo.runs.clock import Clock
from snake_zoo.runs.foreign import as_player, as_zip
from snake_zoo.runs.loading import changed_task, name_of, takes
from snake_zoo.runs.recipe import Overrides, Recipe, build_recipe
from snake_zoo.runs.run_folder import MODEL
from snake_zoo.runs.session import Session
from snake_zoo.tasks import Task, task_for
from snake_zoo.tasks.vectors import autoreset_mode

LearnerFunction = Callable[..., Generator[Any, None, None]]
KEEP_LAST = {"evaluation.keep": "last"}  # what it yields may go on changing, so none can be kept
ROUND_SECONDS = 0.1
FIRST_STEP_SECONDS = 60.0  # for imports and set-up, before it is taken not to use `make_env`
IDLE_YIELDS = 100_000  # in a row without a step, after which it is taken to have finished
GRACE_SECONDS = 1.0  # past a time budget, for the next step or yield to come by itself


class OwnConfig(Settings):
    kind: Literal["own"] = "own"


def own_recipe(
    function: LearnerFunction,
    env: Task | None = None,
    overrides: Overrides | None = None,
    name: str | None = None,
) -> Recipe:
    """It plays on `env`, by default Snake, changed by its `env_keywords` and then `overrides`."""
    name = name or name_of(function)
    if not takes(function, 2):
        raise InputError(f"the learner {name} must take two arguments: make_env and seed")
    task = changed_task(task_for(env), env_keywords_of(function) or {})
    table = {"name": name, "env": task.model_dump(), "agent": {"kind": "own"}}
    changes = {**(overrides or {}), **KEEP_LAST}
    return build_recipe(table | {"budget": {"minutes": 1.0}}, changes, Path(), name)


def env_keywords_of(function: Any) -> Mapping[str, Any] | None:
    while isinstance(function, functools.partial) and not hasattr(function, "env_keywords"):
        function = function.func
    return getattr(function, "env_keywords", None)


def policies_of(function: Any, make_env: Any, seed: int) -> Generator[Any, None, None]:
    """Even a function with no `yield` in it runs only when asked, and so under the budget."""
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002
    if torch := sys.modules.get("torch"):
        torch.manual_seed(seed)
    result = function(make_env, seed)
    if isinstance(result, Iterator):
        yield from result
    elif result is not None:
        yield result


class _BudgetSpent(BaseException):
    """Ends the generator from within. `except Exception` does not catch it."""


class OwnLearner:
    """Runs the generator from yield to yield, on envs that count its steps and stop it."""

    device = precision = "its own"
    round_steps = 1_000_000

    def __init__(self, function: LearnerFunction, recipe: Recipe, clock: Clock) -> None:
        self.steps = self.episodes = 0
        self.tally = Tally()
        self.ended = False
        self.score_key = recipe.env.score_key
        self._name, self._task, self._clock = recipe.name, recipe.env, clock
        self._rng = np.random.default_rng(recipe.seed)
        with recipe.env.make() as env:
            self._observations = env.observation_space
        self._generator = policies_of(function, self.make_env, recipe.seed)
        self._policy: Any = None
        self._budget, self._deadline = Budget(), math.inf
        self._idle_yields = 0
        self._running, self._running_lock = False, threading.Lock()

    def make_env(
        self,
        num_envs: int | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
    ) -> Any:
        """The run's env, or with `num_envs` its vector form. It is seeded from the run's seed."""
        env: Any
        if num_envs is None:
            env = _CountedEnv(self._task.make(), self)
        else:
            env = _CountedVectorEnv(self._task.make_vec(num_envs, autoreset_mode), self)
        seed = int(self._rng.integers(*EPISODE_SEEDS))
        env.reset(seed=seed)
        env.action_space.seed(seed)
        return env

    def before_step(self) -> None:
        if self.steps == 0:  # all until now was its start-up
            self._clock.start()
            self._follow(self._clock.budget)
        if (
            self.steps >= self._budget.steps
            or self.episodes >= self._budget.episodes
            or time.monotonic() >= self._deadline
        ):
            raise _BudgetSpent

    def learn(self, budget: Budget, steps: int) -> None:
        self._follow(budget)
        stop, until = self.steps + steps, time.monotonic() + ROUND_SECONDS
        try:
            try:
                self._running = True
                while not self.ended:
                    self._advance()
                    if self.steps and (self.steps >= stop or time.monotonic() >= until):
                        break
            finally:
                with self._running_lock:
                    self._running = False
        except _BudgetSpent:
            self.ended = True
        if self.ended and not self.steps:
            raise InputError(
                f"{self._name} took no step; it has to learn on an env from make_env()"
            )
        if self.ended and self._policy is None:
            raise InputError(
                f"{self._name} never yielded a policy, and was stopped after {self.steps:,} steps. "
                "Have it yield one often, such as after each episode"
            )

    def agent(self) -> Any:
        return as_player(self._policy, self._observations)

    def weights(self) -> Arrays:
        return {}

    @contextlib.contextmanager
    def supervised(self) -> Iterator[None]:
        """Stops a generator that overruns without a step or a yield, and closes it at the end."""
        learning_thread, over = threading.get_ident(), threading.Event()
        patience = time.monotonic() + FIRST_STEP_SECONDS

        def watch() -> None:
            while not over.wait(GRACE_SECONDS / 4):
                with self._running_lock:
                    limit = self._deadline + GRACE_SECONDS if self.steps else patience
                    if self._running and time.monotonic() > limit:
                        ctypes.pythonapi.PyThreadState_SetAsyncExc(
                            ctypes.c_ulong(learning_thread), ctypes.py_object(_BudgetSpent)
                        )
                        return

        threading.Thread(target=watch, daemon=True).start()
        try:
            yield
        finally:
            over.set()
            self._generator.close()

    def _follow(self, budget: Budget) -> None:
        self._budget, self._deadline = budget, budget.started + budget.seconds

    def _advance(self) -> None:
        before = self.steps
        try:
            yielded = next(self._generator)
        except StopIteration:
            self.ended = True
            return
        if isinstance(yielded, tuple) and len(yielded) == 2 and isinstance(yielded[1], Mapping):
            yielded, figures = yielded
            for name, value in figures.items():
                if value is not None:  # such as a loss before the first update
                    self.tally.add(str(name), value.item() if hasattr(value, "item") else value)
        if not callable(yielded) and not hasattr(yielded, "predict"):
            raise InputError(
                f"{self._name} must yield a function from one observation to an action, or an "
                f"object with predict, not {type(yielded).__name__}"
            )
        self._policy = yielded
        self._idle_yields = self._idle_yields + 1 if self.steps == before else 0
        self.ended = self._idle_yields >= IDLE_YIELDS


class OwnSession(Session):
    """A generator's state cannot be saved, so a run that is stopped starts again."""

    learner: Any

    def progress(self) -> float:
        return 1.0 if self.learner.ended else super().progress()

    def player(self) -> Any:
        return self.learner.agent()

    def checkpoint(self) -> None:
        self._write_results("running")

    def _write_results(self, status: str) -> None:
        if status == "finished" and (archive := as_zip(self.player(), self.recipe.env)):
            self.folder.write(MODEL, archive)
        super()._write_results(status)

    @contextlib.contextmanager
    def stop_requests(self) -> Iterator[threading.Event]:
        with self.learner.supervised():
            yield threading.Event()


class _Transparent:
    """The env's own public attributes, such as `action_masks`, stay within reach."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "env":
            raise AttributeError(name)
        if isinstance(self.env, gymnasium.Env):
            return self.env.get_wrapper_attr(name)
        return getattr(self.env.unwrapped, name)


class _CountedEnv(_Transparent, gymnasium.Wrapper[Any, Any, Any, Any]):
    def __init__(self, env: gymnasium.Env[Any, Any], learner: OwnLearner) -> None:
        super().__init__(env)
        self._learner, self._return = learner, 0.0

    @property
    def spec(self) -> Any:  # type: ignore[override]
        return self.env.spec

    def __deepcopy__(self, memo: dict[int, Any]) -> "_CountedEnv":
        """Steps on a copy count too."""
        return _CountedEnv(copy.deepcopy(self.env, memo), self._learner)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        self._return = 0.0
        return self.env.reset(seed=seed, options=options)

    def step(self, action: Any) -> Any:
        learner = self._learner
        learner.before_step()
        result = _, reward, terminated, truncated, info = self.env.step(action)
        learner.steps += 1
        self._return += float(reward)
        if terminated or truncated:
            learner.episodes += 1
            learner.tally.add("score", info.get(learner.score_key or "", self._return))
        return result


class _CountedVectorEnv(_Transparent, VectorWrapper):
    """A step that only resets a game is not counted, as for the zoo's own learners."""

    def __init__(self, envs: VectorEnv[Any, Any, Any], learner: OwnLearner) -> None:
        super().__init__(envs)
        self._learner, self._returns = learner, np.zeros(envs.num_envs)
        self._resets_by_step = autoreset_mode(envs) is AutoresetMode.NEXT_STEP
        self._ended = np.zeros(envs.num_envs, bool)

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> Any:
        mask = (options or {}).get("reset_mask", slice(None))
        self._returns[mask], self._ended[mask] = 0.0, False
        return self.env.reset(seed=seed, options=options)

    def step(self, actions: Any) -> Any:
        learner = self._learner
        learner.before_step()
        result = _, rewards, terminated, truncated, info = self.env.step(actions)
        resetting = int(np.count_nonzero(self._ended)) if self._resets_by_step else 0
        learner.steps += len(self._ended) - resetting
        self._returns += rewards
        self._ended = ended = terminated | truncated
        if count := int(np.count_nonzero(ended)):
            scores = info.get("final_info", info).get(learner.score_key, self._returns)
            learner.episodes += count
            learner.tally.add("score", scores[ended].sum(), count)
            self._returns[ended] = 0.0
        return result
