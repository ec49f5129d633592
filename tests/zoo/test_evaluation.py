import csv
import json
import tracemalloc
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.wrappers import TransformObservation
from sb3_contrib import QRDQN, MaskablePPO, RecurrentPPO
from stable_baselines3 import A2C, DQN, PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize

import snake_zoo
from snake_env.errors import InputError
from snake_zoo.tasks import task_for

FEATURES = {"observation": "features", "max_idle_steps": 30}


def lengths_by_hand(model, env, count):
    lengths = []
    for seed in range(count):
        observation, _ = env.reset(seed=seed)
        state, ended, steps = None, False, 0
        while not ended:
            masks = {"action_masks": env.action_masks()} if type(model) is MaskablePPO else {}
            action, state = model.predict(observation, state, deterministic=True, **masks)
            observation, _, terminated, truncated, _ = env.step(int(action))
            ended, steps = terminated or truncated, steps + 1
        lengths.append(steps)
    return lengths


@pytest.mark.parametrize("algorithm", [DQN, PPO, A2C, QRDQN, MaskablePPO, RecurrentPPO])
def test_sb3_models_and_their_zips_play_as_they_do_by_hand(algorithm):
    env = gymnasium.make("Snake-v0", **FEATURES)
    model = algorithm("MlpLstmPolicy" if algorithm is RecurrentPPO else "MlpPolicy", env, seed=1)
    model.save("model.zip")
    expected = lengths_by_hand(model, env, 4)
    assert snake_zoo.evaluate(model, 4).lengths.tolist() == expected
    games = snake_zoo.evaluate("model.zip", 4, env={"max_idle_steps": 30}, trust=True)
    assert games.lengths.tolist() == expected
    assert ("masks" in games.method) == (algorithm is MaskablePPO)


def test_a_model_sees_observations_normalised_as_in_its_training():
    envs = VecNormalize(make_vec_env("CartPole-v1"))
    envs.obs_rms.mean[:], envs.obs_rms.var[:] = 0.05, 1e-3
    model = PPO("MlpPolicy", envs, seed=0)
    normalised = TransformObservation(gymnasium.make("CartPole-v1"), envs.normalize_obs, None)
    expected = lengths_by_hand(model, normalised, 4)
    assert snake_zoo.evaluate(model, 4).lengths.tolist() == expected
    assert lengths_by_hand(model, normalised.env, 4) != expected


def test_a_zip_needs_trust_and_an_env_that_fits():
    PPO("MlpPolicy", gymnasium.make("Snake-v0", observation="planes", size=6)).save("model.zip")
    with pytest.raises(InputError, match=r"run code.*`trust=True`"):
        snake_zoo.evaluate("model.zip")
    with pytest.raises(InputError, match="it fits egocentric and planes"):
        snake_zoo.evaluate("model.zip", trust=True)
    with pytest.raises(InputError, match="does not fit"):
        snake_zoo.evaluate("model.zip", env={"id": "CartPole-v1"}, trust=True)
    games = snake_zoo.evaluate("model.zip", 2, env={"observation": "planes"}, trust=True)
    assert games.task.title == "Snake-v0, size=6"


class Answering:
    def __init__(self, answer):
        self.answer = answer

    def predict(self, observation):
        return self.answer(len(observation))


def test_a_function_and_a_bare_predict_play_on_any_board():
    for player in (lambda observation: 0, Answering(lambda count: (np.zeros(count, int), None))):
        assert snake_zoo.evaluate(player, 2, env={"size": 12}).lengths.tolist() == [5, 5]
    levels = {"levels": [8, 12]}
    assert set(snake_zoo.evaluate(lambda observation: 0, 20, env=levels).lengths) == {3, 5}


@pytest.mark.parametrize(
    ("player", "message"),
    [
        (Answering(lambda count: 0), r"must return \(actions, state\)"),
        (Answering(lambda count: (np.full(count, 4), None)), "chose action 4.*0 to 3"),
        (lambda observation: -1, "chose action -1"),
        (lambda observation: 0.5, "one integer action"),
        (object(), "a function from one observation"),
    ],
)
def test_bad_players_get_a_message(player, message):
    with pytest.raises(InputError, match=message):
        snake_zoo.evaluate(player, 2, env={"id": "FrozenLake-v1"})


def test_a_bug_in_a_users_agent_keeps_its_traceback(start_zoo):
    Path("mine.py").write_text("def player(observation):\n    return observation + [1, 2]\n")
    errors = start_zoo("eval", "mine:player").communicate()[1]
    assert "Traceback" in errors
    assert 'mine.py", line 2, in player' in errors


def test_an_evaluation_shows_itself_and_is_saved():
    def player(observation):
        return 0

    player.__name__ = "<b>"
    games = snake_zoo.evaluate(player, 30, seed=7)
    assert "wall 100.0%" in str(games)
    assert "&lt;b&gt;" in games._repr_html_()
    assert json.loads(games.save("a/b.json").read_text())["mean_score"] == games.scores.mean()
    first = next(csv.DictReader(games.save("b.csv").read_text().splitlines()))
    assert (first["seed"], first["steps"], first["outcome"]) == ("7", "4", "wall")


@pytest.mark.parametrize(
    "lake",
    [
        {"map_name": "8x8"},
        {"time_left": 5, "max_episode_steps": 12, "success_rate": 0.6},
        {"desc": ["SFS", "FHS", "SFG"], "success_rate": 0.9, "reward_schedule": [1, -0.2, -0.01]},
    ],
)
def test_lake_games_are_those_of_the_real_env(lake):
    def player(observation):
        return int(np.sum(observation)) % 2 + 1 if np.sum(observation) % 7 else 3

    games = snake_zoo.evaluate(player, 150, seed=3, env={"id": "FrozenLake-v1"} | lake)
    env, played = games.task.make(), []
    for seed in range(3, 153):
        observation, _ = env.reset(seed=seed)
        score, steps, ended = 0.0, 0, False
        while not ended:
            observation, reward, terminated, truncated, _ = env.step(player(observation))
            score, steps, ended = score + reward, steps + 1, terminated or truncated
        letter = env.unwrapped.desc.flat[env.unwrapped.s]
        played.append((score, steps, {b"G": "won", b"H": "hole"}.get(letter, "time limit")))
    assert list(zip(games.scores, games.lengths, games.outcomes, strict=True)) == played
    assert len(set(played)) > 2


def test_a_player_that_draws_lots_gets_no_exact_score():
    rng, lake = np.random.default_rng(0), {"id": "FrozenLake-v1"}
    assert snake_zoo.evaluate(lambda cell: int(rng.random() < 0.05), 5, env=lake).exact == {}
    assert snake_zoo.evaluate(lambda cell: 1, 5, env=lake).exact["exact"] > 0


def test_envs_on_a_large_lake_share_one_transition_table():
    task = task_for({"id": "FrozenLake-v1", "desc": {"size": 40}}).resolved(Path())
    peaks = []
    for count in (1, 50):
        tracemalloc.start()
        task.make_vec(count)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 2 * peaks[0]


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ({}, {"size": [10, 10], "observation": "planes", "reward": "unit", "start": "fixed"}, True),
        ({"size": 12}, {"size": (12, 12)}, True),
        ({"size": [8, 12]}, {"size": [12, 8]}, False),
        ({"levels": [8, 10]}, {"levels": [[8, 8], 10]}, True),
        ({"levels": {"count": 5}}, {"levels": {"count": 5, "seed": 5}}, False),
        ({}, {"start": "random"}, False),
        ({"id": "Taxi-v4"}, {"id": "Taxi-v4", "is_rainy": False, "max_episode_steps": 200}, True),
        ({"id": "Taxi-v4"}, {"id": "Taxi-v4", "is_rainy": True}, False),
    ],
)
def test_a_tasks_title_is_its_identity(one, other, same):
    titles = {task_for(table).resolved(Path()).title for table in (one, other)}
    assert (len(titles) == 1) == same
