import json
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.envs.classic_control.cartpole import CartPoleEnv, CartPoleVectorEnv
from gymnasium.envs.registration import WrapperSpec
from gymnasium.wrappers import TransformReward

import snake_zoo
from snake_env.errors import InputError
from snake_zoo.tasks import task_for

CORRIDOR = """
import gymnasium
import numpy as np

class Corridor(gymnasium.Env):
    observation_space, action_space = gymnasium.spaces.Discrete(5), gymnasium.spaces.Discrete(3)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.cell = 0
        return 0, {}

    def step(self, action):
        self.cell = int(np.clip(self.cell + (-1, 1, 0)[action], 0, 4))
        return self.cell, -1.0, self.cell == 4, False, {}

class NoResting(gymnasium.Wrapper):
    def action_masks(self):
        return np.array([True, True, False])

    def step(self, action):
        assert action != 2, "an illegal move"
        return super().step(action)

gymnasium.register("Corridor-v0", Corridor, max_episode_steps=20)
gymnasium.register("Strict-v0", lambda: NoResting(Corridor()), max_episode_steps=20)
"""
SMALL = {"num_envs": 4, "steps_per_update": 8, "batch_size": 16, "learning_starts": 64}
BRIEF = {"evaluation.count": 2, "evaluation.episodes": 3}


@pytest.fixture(autouse=True)
def registry_restored():
    before = dict(gymnasium.registry)
    yield
    gymnasium.registry.clear()
    gymnasium.registry.update(before)


def plain_recipe(kind):
    Path("mine.toml").write_text(f'[env]\n[agent]\nkind = "{kind}"\n[budget]\nsteps = 2000')
    return "mine.toml"


def test_a_run_opens_again_with_import_and_imports_nothing_by_itself(zoo):
    Path("corridor.py").write_text(CORRIDOR + "open('imported', 'w')")
    own = ["--import", "corridor"]
    zoo("train", plain_recipe("tabular"), "--set", "env.id=Corridor-v0", "--out", "run", *own)
    Path("imported").unlink()
    assert "(--import)" in zoo("eval", "./run", fails=True)
    assert not Path("imported").exists()
    assert json.loads(zoo("eval", "./run", "--json", *own))["mean_score"] == -4


def test_a_wrappers_masks_hold_in_training_and_in_play():
    exec(CORRIDOR, {})
    overrides = SMALL | BRIEF | {"safe_moves": True}
    run = snake_zoo.train(plain_recipe("dqn"), env={"id": "Strict-v0"}, overrides=overrides)
    assert snake_zoo.evaluate(run, 2).scores.tolist() == [-4, -4]
    with pytest.raises(InputError, match="action_masks"):
        snake_zoo.train("mine.toml", env={"id": "Corridor-v0"}, overrides=overrides)


def test_a_native_vector_form_trains_unless_a_wrapper_would_be_lost():
    calls = []

    class Native(CartPoleVectorEnv):
        def step(self, action):
            calls.append(len(action))
            return super().step(action)

    forms = {"entry_point": CartPoleEnv, "vector_entry_point": Native, "max_episode_steps": 50}
    gymnasium.register("Pole-v0", **forms)
    run = snake_zoo.train(plain_recipe("dqn"), env={"id": "Pole-v0"}, overrides=SMALL | BRIEF)
    assert sum(calls) >= run.metadata.steps >= 2000
    halved = WrapperSpec("Clip", "gymnasium.wrappers:ClipReward", {"max_reward": 0.5})
    gymnasium.register("Halved-v0", additional_wrappers=(halved,), **forms)
    envs = task_for({"id": "Halved-v0"}).make_vec(2)
    envs.reset(seed=0)
    assert envs.step(np.zeros(2, int))[1].tolist() == [0.5, 0.5]


def test_a_native_form_without_the_envs_masks_gives_way_to_one_with_them():
    class Masked(CartPoleEnv):
        def action_masks(self):
            return [True, False]

    def native(num_envs):
        return CartPoleVectorEnv(num_envs)

    gymnasium.register("Masked-v0", Masked, vector_entry_point=native)
    gymnasium.register("Bare-v0", CartPoleEnv, vector_entry_point=native)
    masked, bare = (
        task_for({"id": name}).resolved(Path()).make_vec(2) for name in ("Masked-v0", "Bare-v0")
    )
    assert masked.action_masks().tolist() == [[True, False]] * 2
    assert type(bare.unwrapped) is CartPoleVectorEnv


def test_rewards_that_are_not_finite_get_a_message():
    gymnasium.register("Nan-v0", lambda: TransformReward(CartPoleEnv(), lambda _: np.nan))
    with pytest.warns(match="NaN"), pytest.raises(InputError, match="not finite"):
        snake_zoo.evaluate(lambda observation: 0, 1, env={"id": "Nan-v0"})


def test_a_wrapped_snake_is_scored_as_snake():
    def shaped(**keywords):
        env = gymnasium.make("Snake-v0", **keywords)
        return TransformReward(env, lambda reward: reward - 0.5)

    gymnasium.register("Shaped-v0", shaped)
    wrapped, plain = (
        snake_zoo.evaluate("sarsa-snake", 5, env={"id": name, "observation": "features"})
        for name in ("Shaped-v0", "Snake-v0")
    )
    assert wrapped.scores.tolist() == plain.scores.tolist()
    assert wrapped.outcome_counts() == plain.outcome_counts()
    assert wrapped.task.score_name == "fruits"


@pytest.mark.parametrize("kind", ["tabular", "dqn", "sb3-dqn"])
def test_a_tuple_of_discrete_works_throughout(kind):
    overrides = BRIEF | ({} if kind == "tabular" else SMALL)
    run = snake_zoo.train(
        plain_recipe(kind), steps=400, env={"id": "Blackjack-v1"}, overrides=overrides
    )
    hands, _ = gymnasium.make_vec("Blackjack-v1", 3).reset(seed=0)
    singly = [run.agent.predict(run.agent.make_env().reset(seed=i)[0])[0] for i in range(3)]
    assert run.agent.predict(hands)[0].tolist() == singly
    assert set(snake_zoo.evaluate(run, 20).scores) <= {-1, 0, 1}
    with pytest.raises(InputError):
        run.agent.predict((40, 1, 0))
