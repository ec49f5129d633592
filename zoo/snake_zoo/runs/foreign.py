"""Players that the zoo did not make: a user's object or function, and Stable-Baselines3 zips."""

import inspect
import io
import operator
import pickle
import sys
import warnings
import zipfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from snake_agents.agent import as_arrays
from snake_env.errors import InputError
from snake_zoo.tasks import TASKS, Task, task_for

SB3_BASE = "stable_baselines3.common.base_class"


class FunctionPlayer:
    """A function from one observation to an action."""

    def __init__(self, function: Callable[[Any], Any], observations: spaces.Space[Any]) -> None:
        self.function, self._space = function, observations

    def predict(self, observation: Any, *_: Any, **__: Any) -> tuple[Any, None]:
        given, space = np.asarray(observation), as_arrays(self._space)
        single = given.ndim == len(space.shape or ())
        batch: Any = given[None] if single else given
        if isinstance(self._space, spaces.Tuple):
            batch = map(tuple, batch.tolist())
        elif batch.ndim == 1:
            batch = batch.tolist()
        actions = np.array([_as_action(self.function(each)) for each in batch], np.int64)
        return (actions[0] if single else actions), None


class ObjectPlayer:
    """An object with `predict`, which is given those of the usual keywords that it takes."""

    def __init__(self, model: Any) -> None:
        self.model = model
        parameters = inspect.signature(model.predict).parameters
        takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
        self._taken = None if takes_any else set(parameters)
        self.wants_masks = getattr(model, "wants_masks", "action_masks" in parameters)
        self._normalizer = getattr(model, "get_vec_normalize_env", lambda: None)()

    def predict(self, observation: Any, **keywords: Any) -> Any:
        if self._taken is not None:
            keywords = {key: value for key, value in keywords.items() if key in self._taken}
        if getattr(observation, "dtype", None) == np.object_:  # a batch of a Dict space's
            observation = {key: np.array([o[key] for o in observation]) for key in observation[0]}
        if self._normalizer is not None:
            observation = self._normalizer.normalize_obs(observation)
        return self.model.predict(observation, **keywords)


def as_player(policy: Any, observations: spaces.Space[Any]) -> FunctionPlayer | ObjectPlayer:
    if callable(getattr(policy, "predict", None)):
        return ObjectPlayer(policy)
    if callable(policy):
        return FunctionPlayer(policy, observations)
    raise InputError(
        "a policy is a function from one observation to an action, or an object with a method "
        f"predict(observation, state, episode_start, deterministic), not {type(policy).__name__}"
    )


def as_zip(player: FunctionPlayer | ObjectPlayer, env: Task) -> bytes | None:
    """The file that a Stable-Baselines3 model saves, naming its env. None for other players."""
    library, model = sys.modules.get(SB3_BASE), getattr(player, "model", None)
    if library is None or not isinstance(model, library.BaseAlgorithm):
        return None
    model.zoo_env, file = env.model_dump(mode="json"), io.BytesIO()
    model.vec_normalize = model.get_vec_normalize_env()  # which `save` would leave out
    try:
        model.save(file)
    except (TypeError, pickle.PicklingError) as error:  # such as a schedule that holds the env
        warnings.warn(f"the model is not kept, since it cannot be saved: {error}", stacklevel=1)
        return None
    return file.getvalue()


def read_zip(path: Path, trust: bool) -> Any:
    """The policy of a Stable-Baselines3 or sb3-contrib zip, whatever algorithm trained it."""
    if not zipfile.is_zipfile(path):
        raise InputError(f"{path} is {'not a zip file' if path.exists() else 'missing'}")
    if not trust:
        raise InputError(
            f"{path} holds pickles, which run code when they are loaded. If you know where it "
            "comes from, add `trust=True`"
        )
    from stable_baselines3.common.save_util import load_from_zip_file

    data, parameters, _ = load_from_zip_file(path, device="cpu")
    if not data or "policy_class" not in data or "policy" not in parameters:
        raise InputError(f"{path} is not a model that Stable-Baselines3 saved")
    keywords = dict(data["policy_kwargs"])
    if "lr_schedule" in inspect.signature(data["policy_class"]).parameters:
        keywords["lr_schedule"] = lambda _: 0.0
    policy = data["policy_class"](data["observation_space"], data["action_space"], **keywords)
    policy.load_state_dict(parameters["policy"])
    policy.env_keywords, policy.zoo_env = data.get("env_keywords"), data.get("zoo_env")
    policy.get_vec_normalize_env = lambda: data.get("vec_normalize")
    return policy


def task_of(policy: Any, name: str, changes: Mapping[str, Any]) -> Task:
    """The env that a policy names, was trained on or alone fits; failing those, plain Snake."""
    if (table := getattr(policy, "env_keywords", None)) is not None:
        return task_for(table)
    envs = policy.get_env() if hasattr(policy, "get_env") else None
    if envs is not None and envs.has_attr("spec") and (spec := envs.get_attr("spec")[0]):
        keywords = spec.kwargs | {"render_mode": None, "max_episode_steps": spec.max_episode_steps}
        return task_for(keywords | {"id": spec.id})
    if (table := getattr(policy, "zoo_env", None)) is not None:  # where the zoo saved it from
        return task_for(table)
    if "id" in changes or not hasattr(policy, "observation_space"):
        return task_for()
    fitting: dict[str, Task] = {}
    for kind in TASKS:
        for table in kind.candidates(policy.observation_space):
            try:
                task = task_for(table)
                if task.takes(changes):
                    task = task.updated(**changes).resolved(Path())
                    require_spaces(policy, name, task.make())
                    fitting.setdefault(f"{task.title} {task.view}", task)
            except InputError:
                continue
    if len(fitting) != 1:
        names = sorted({task.settings.get("observation", task.id) for task in fitting.values()})
        hint = f"; it fits {' and '.join(names)}" if names else ""
        raise InputError(
            f"{name} does not say which env it plays{hint}. Give its id and keywords, such as "
            "observation, in `env`"
        )
    return fitting.popitem()[1]


def require_spaces(policy: Any, name: str, env: gymnasium.Env[Any, Any]) -> None:
    """For a policy that says what it was trained on, as Stable-Baselines3's do."""
    own = getattr(policy, "observation_space", None), getattr(policy, "action_space", None)
    if not all(isinstance(space, spaces.Space) for space in own):
        return
    seen = [as_arrays(env.observation_space)]
    if isinstance(space := seen[0], spaces.Box) and len(space.shape) == 3:
        # Stable-Baselines3 turns what it takes for a channels-last image.
        low, high = space.low.transpose(2, 0, 1), space.high.transpose(2, 0, 1)
        seen.append(spaces.Box(low, high, dtype=space.dtype.type))
    if own[1] != env.action_space or as_arrays(own[0]) not in seen:  # type: ignore[arg-type]
        raise InputError(
            f"the env does not fit {name}: it was trained on {own[0]} with {own[1]} actions, and "
            f"the env has {env.observation_space} with {env.action_space}. Give its own in `env`"
        )


def _as_action(answer: Any) -> int:
    try:
        return operator.index(answer)
    except TypeError:
        raise InputError(
            f"a policy function must return one integer action, not {answer!r:.60}"
        ) from None
