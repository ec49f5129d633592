import pickle
import resource
import shutil
from pathlib import Path

import numpy as np
import pytest
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor

import snake_zoo
from snake_env.errors import InputError
from snake_zoo.catalog import PRETRAINED, SCRIPTED
from snake_zoo.runs.run_folder import RunFolder

FORMAT_1 = Path(__file__).with_name("format-1")


@pytest.fixture
def folder():
    return shutil.copytree(FORMAT_1 / "dqn", Path("run"))


@pytest.mark.parametrize("name", [*PRETRAINED, *SCRIPTED])
def test_every_agent_follows_sb3s_convention(name):
    agent = snake_zoo.load(name)
    env = agent.make_env()
    observations = np.array([env.reset(seed=seed)[0] for seed in range(3)])
    action, state = agent.predict(observations[0])
    actions, _ = agent.predict(observations, deterministic=False)
    assert isinstance(action, np.integer)
    assert state is None
    assert actions.shape == (3,)
    assert all(env.action_space.contains(each) for each in (action, *actions))
    assert np.isfinite(evaluate_policy(agent, Monitor(env), 1)[0])


# The least that each may score on a few games, or exactly on a lake.
SCORES = {
    "champion": 61,
    "champion-12": 97,
    "dqn-cartpole": 475,
    "dqn-classic": 4,
    "dqn-frozenlake": 0.74,
    "dqn-snake": 58,
    "dqn-snake-12": 92,
    "dqn-snake-any": 58,
    "dqn-snake-frames": 58,
    "sarsa-blackjack": -0.11,
    "sarsa-frozenlake": 0.74,
    "sarsa-frozenlake-timed": 0.743,
    "sarsa-frozenlake8x8": 0.88,
    "sarsa-frozenlake8x8-timed": 0.905,
    "sarsa-snake": 15,
    "sb3-dqn-frozenlake": 0.74,
    "sb3-dqn-snake": 57,
    "sb3-dqn-snake-frames": 52,
    "sb3-ppo-snake": 56,
}
GAMES = {"champion": 3, "champion-12": 3, "sarsa-blackjack": 2000}


def test_the_tutorials_settings_learn_nothing():
    assert snake_zoo.evaluate("sarsa-classic", 1).exact["exact"] < 1e-4


@pytest.mark.parametrize("name", sorted(PRETRAINED.keys() - {"sarsa-classic"}))
def test_every_pretrained_agent_plays_well(name):
    games = snake_zoo.evaluate(name, GAMES.get(name, 20))
    assert games.exact.get("exact", games.scores.mean()) >= SCORES[name]


def test_loading_leaves_numpys_global_generator_alone():
    before = np.random.get_state()[1].copy()  # noqa: NPY002
    snake_zoo.load(FORMAT_1 / "sb3-dqn")
    assert np.array_equal(np.random.get_state()[1], before)  # noqa: NPY002


def test_ties_go_to_the_first_action_unless_asked_otherwise():
    agent = snake_zoo.load("sarsa-frozenlake")
    hole = np.full(100, 5)
    assert set(agent.predict(hole)[0]) == {0}
    assert set(agent.predict(hole, deterministic=False)[0]) == {0, 1, 2, 3}


def test_a_bare_name_is_never_a_folder(folder):
    with pytest.raises(ValueError, match=r"write \./run"):
        snake_zoo.load("run")
    folder.rename("solver")
    assert snake_zoo.load("solver").method == "scripted"
    assert (
        snake_zoo.load("./solver").method
        == snake_zoo.load(Path("solver")).method
        == "network alone"
    )


@pytest.mark.parametrize("name", ["run.json", "recipe.toml", "weights.safetensors"])
def test_a_truncated_or_missing_file_is_named(folder, name):
    (folder / name).write_bytes((folder / name).read_bytes()[:90])
    with pytest.raises(ValueError, match=name):
        snake_zoo.load(folder)
    (folder / name).unlink()
    with pytest.raises(ValueError, match=f"{name} is missing"):
        snake_zoo.load(folder)


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("run.json", '"format_version": 1', '"format_version": 2', "format version 2.*upgrade"),
        ("recipe.toml", "\nsize = 6", "\nsize = 8", "does not fit the env"),
        ("recipe.toml", "\nsize = 6", '\nlevel = "../lake.txt"', "not a path"),
        ("recipe.toml", "\nsize = 6", '\nlevels = ["../lake.txt"]', "path"),
        ("recipe.toml", '"Snake-v0"', '"trap:Snake-v0"', "would import code"),
    ],
)
def test_a_strangers_folder_is_refused_and_runs_nothing(
    folder, monkeypatch, name, old, new, message
):
    Path("trap.py").write_text("open('sprung', 'w')")
    monkeypatch.syspath_prepend(Path.cwd())
    (folder / name).write_text((folder / name).read_text().replace(old, new))
    with pytest.raises(ValueError, match=message):
        snake_zoo.load(folder)
    assert not Path("sprung").exists()


def test_a_folder_whose_games_might_never_end_is_played_only_with_a_limit(folder):
    path = folder / "recipe.toml"
    path.write_text(
        path.read_text().replace("\nsize = 6", f"\nsize = 6\nmax_idle_steps = {10**12}")
    )
    agent = snake_zoo.load(folder)
    for verb in (snake_zoo.evaluate, snake_zoo.replay):
        with pytest.raises(InputError, match="for ever"):
            verb(agent)
    with pytest.raises(InputError, match="for ever"):
        snake_zoo.train(path)
    assert snake_zoo.evaluate(agent, 2, env={"max_episode_steps": 5}).lengths.tolist() == [5, 5]


def test_pickled_weights_are_not_unpickled(folder):
    class Trap:
        def __reduce__(self):
            return open, ("sprung", "w")

    (folder / "weights.safetensors").write_bytes(pickle.dumps(Trap()))
    with pytest.raises(ValueError, match="damaged"):
        snake_zoo.load(folder)
    assert not Path("sprung").exists()


def test_an_env_or_observation_that_does_not_fit_is_refused(folder):
    with pytest.raises(ValueError, match="does not fit"):
        snake_zoo.load(folder).make_env(size=12)
    with pytest.raises(ValueError, match="shape"):
        snake_zoo.load(folder).predict(np.zeros((10, 10)))
    with pytest.raises(ValueError, match="from 0 to 15"):
        snake_zoo.load("sarsa-frozenlake").predict(-1)
    with pytest.raises(ValueError, match="does not fit"):
        snake_zoo.load(FORMAT_1 / "champion").make_env(actions="absolute")
    with pytest.raises(ValueError, match=r"trained on a board of size \(6, 6\)"):
        snake_zoo.load(FORMAT_1 / "champion").make_env(size=10)


def test_scaled_observations_are_refused_and_whole_floats_taken(folder):
    for agent in map(snake_zoo.load, (folder, FORMAT_1 / "frames")):
        observation, _ = agent.make_env().reset(seed=0)
        with pytest.raises(InputError, match="pass them unchanged"):
            agent.predict(observation / 255)
        assert agent.predict(observation.astype(float)) == agent.predict(observation)


def test_weights_that_are_not_finite_are_refused(folder):
    run = RunFolder(folder)
    run.write_weights({name: array * np.nan for name, array in run.read_weights().items()})
    with pytest.raises(InputError, match="not finite"):
        snake_zoo.load(folder)


def test_a_huge_network_is_refused_before_its_memory_is_taken(folder):
    run = RunFolder(folder)
    run.write_recipe(run.read_recipe().changed({"env.size": 256, "network.hidden": [4096]}))
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    with pytest.raises(InputError, match=r"does not fit.*no array of shape"):
        snake_zoo.load(folder)
    assert resource.getrusage(resource.RUSAGE_SELF).ru_maxrss < 1.5 * before
