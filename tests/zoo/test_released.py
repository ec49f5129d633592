"""What release 0.1.0 stored, and what its manual showed. That release wrote all of format-1/."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from stable_baselines3 import DQN

import snake_zoo
from snake_zoo.runs.run_folder import RunFolder

FORMAT_1 = Path(__file__).with_name("format-1")
LENGTHS = json.loads((FORMAT_1 / "lengths.json").read_text())
PAGES = dict(
    re.findall(r"\n## (\S+)\n(.*?)(?=\n## |\Z)", (FORMAT_1 / "programs.md").read_text(), re.S)
)


@pytest.mark.parametrize("name", LENGTHS)
def test_finished_folders_open_whole_and_play_as_they_did(name):
    folder = RunFolder(FORMAT_1 / name)
    assert folder.read_metadata().format_version == 1
    assert "eval_score" in folder.read_metrics()[-1]
    games = snake_zoo.evaluate(snake_zoo.load(folder.path), len(LENGTHS[name]))
    assert games.lengths.tolist() == LENGTHS[name]


@pytest.mark.parametrize("path", sorted((FORMAT_1 / "unfinished").iterdir()), ids=lambda p: p.name)
def test_unfinished_folders_resume_by_the_name_of_a_recipe_that_has_changed(path):
    folder = RunFolder(shutil.copytree(path, "run"))
    recipe, before, stopped = folder.read_recipe(), folder.read_metrics(), folder.read_metadata()
    assert snake_zoo.load("./run").name == recipe.name
    seen = []
    run = snake_zoo.train(
        recipe.name, out="run", resume=True, listener=lambda _, row: seen.append(row["steps"])
    )
    assert run.metrics[: len(before)] == before
    assert stopped.steps < seen[0] < recipe.budget.steps <= run.metadata.steps
    assert (run.metadata.status, run.recipe) == ("finished", recipe)


def test_an_exported_zip_loads_in_sb3_and_here():
    agent = snake_zoo.load(FORMAT_1 / "sb3-dqn")
    observations, _ = agent.env.make_vec(50).reset(seed=0)
    actions = DQN.load(FORMAT_1 / "sb3-dqn.zip").predict(observations, deterministic=True)[0]
    assert np.array_equal(actions, agent.predict(observations)[0])
    games = snake_zoo.evaluate(FORMAT_1 / "sb3-dqn.zip", 4, env=agent.env.keywords, trust=True)
    assert games.lengths.tolist() == LENGTHS["sb3-dqn"]


def test_a_run_that_took_no_for_true_still_opens_as_it_was_trained():
    run = snake_zoo.train("sarsa-classic", env={"id": "Taxi-v4", "is_rainy": True})
    text = (run / "recipe.toml").read_text()
    (run / "recipe.toml").write_text(text.replace("is_rainy = true", 'is_rainy = "no"'))
    assert snake_zoo.load(run).env.keywords["is_rainy"] is True


@pytest.mark.parametrize("page", PAGES)
def test_the_programs_of_its_manual_run(page):
    code = "\n".join(re.findall(r"```python\n(.*?)```", PAGES[page], re.S))
    upgraded = code.replace('while "outcome" not in info', 'while info["outcome"] == "playing"')
    names = {}
    exec(re.sub(r"\.learn\([\d_]+\)", ".learn(1)", upgraded), names)
    if "Cautious" in names:
        assert snake_zoo.evaluate(names["Cautious"], 5).outcome_counts() == {"starved": 5}
