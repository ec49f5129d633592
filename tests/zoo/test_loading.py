import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
from stable_baselines3 import DQN
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor

import snake_zoo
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


@pytest.mark.parametrize("kind", ["tabular", "dqn", "sb3-dqn", "champion"])
def test_format_1_folders_open_whole_and_play_as_they_did(kind):
    folder = RunFolder(FORMAT_1 / kind)
    assert (folder.read_metadata().format_version, folder.read_recipe().agent.kind) == (1, kind)
    assert "eval_score" in folder.read_metrics()[-1]
    expected = json.loads((FORMAT_1 / "lengths.json").read_text())[kind]
    assert (
        snake_zoo.evaluate(snake_zoo.load(folder.path), len(expected)).lengths.tolist() == expected
    )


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


@pytest.mark.filterwarnings("error")
def test_the_exported_zip_plays_the_same_in_sb3():
    agent = snake_zoo.load("sb3-dqn-snake")
    snake_zoo.export(agent, Path("model.zip"))
    observations, _ = agent.env.make_vec(200).reset(seed=0)
    model = DQN.load("model.zip")
    assert model.replay_buffer.n_steps > 1
    actions = model.predict(observations, deterministic=True)[0]
    assert np.array_equal(actions, agent.predict(observations)[0])
    assert len(set(actions)) > 1
