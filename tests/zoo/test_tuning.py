import json
import shutil
from pathlib import Path

import optuna
import pytest

import snake_zoo
from snake_env.errors import InputError
from snake_zoo.catalog import RECIPES
from snake_zoo.comparing import tuning
from snake_zoo.comparing.tuning import _search_space
from snake_zoo.runs.recipe import read_recipe

QUICK = {"steps": 5000, "trials": 1}


def test_tune_prunes_resumes_and_writes_the_best_recipe(zoo):
    search = '[search]\n"agent.gamma" = [0.0, 0.99]\n"agent.initial_value" = { low = 0, high = 1 }'
    Path("mine.toml").write_text(f"{RECIPES['sarsa-frozenlake'].read_text()}\n{search}")
    early = snake_zoo.tune("mine.toml", steps=300_000, out="study", trials=4)
    words = ["tune", "mine.toml", "--steps", 300_000, "--out", "study", "--json", "--trials", 16]
    best = json.loads(zoo(*words))
    assert best["score"] >= early.score
    assert read_recipe("study/best.toml").agent.gamma == best["settings"]["agent.gamma"] == 0.99

    trials = optuna.load_study(study_name="study", storage="sqlite:///study/study.db").trials
    assert len(trials) == 16
    assert len({trial.params["agent.initial_value"] for trial in trials}) > 2
    assert any(trial.state.name == "PRUNED" for trial in trials)
    with pytest.raises(InputError, match="other settings"):
        snake_zoo.tune("mine.toml", steps=300_000, out="study", overrides={"method": "q-learning"})


def test_a_path_stays_a_path():
    for name in ("why?1", "why?2", "a%20b#c"):
        study = snake_zoo.tune("sarsa-frozenlake", out=Path("o", name), **QUICK)
        assert study.recipe == Path("o", name, "best.toml")
    assert {path.parent.name for path in Path().rglob("*.db")} == {"why?1", "why?2", "a%20b#c"}
    assert len(list(Path("o").iterdir())) == 3


def test_a_bug_is_raised_and_not_recorded_as_pruned(monkeypatch):
    def train(*_, **__):
        raise ValueError("operands could not be broadcast together")

    with monkeypatch.context() as patch:
        patch.setattr(tuning, "train", train)
        with pytest.raises(ValueError, match="broadcast"):
            snake_zoo.tune("sarsa-frozenlake", **QUICK)
    trials = snake_zoo.tune("sarsa-frozenlake", **QUICK).trials
    assert [trial["state"] for trial in trials] == ["complete"]


def test_trials_made_by_other_code_do_not_count(monkeypatch):
    first = snake_zoo.tune("sarsa-frozenlake", steps=5000, trials=2)
    with monkeypatch.context() as patch:
        patch.setattr(tuning, "zoo_digest", lambda modules: "edited")
        assert len(snake_zoo.tune("sarsa-frozenlake", **QUICK).trials) == 1
    assert snake_zoo.tune("sarsa-frozenlake", **QUICK).trials == first.trials


def test_a_study_of_the_first_release_goes_on():
    shutil.copytree(Path(__file__).with_name("format-1") / "study", "study")
    for trials in (3, 4):
        study = snake_zoo.tune("sarsa-frozenlake", steps=5000, trials=trials, out="study")
    assert [trial["trial"] for trial in study.trials] == [0, 1, 2, 3]
    assert study.trials[0]["agent.alpha.start"] == 0.1252
    assert "agent.gamma" in str(study)
    assert "<td>0.1252</td>" in study._repr_html_()


def test_it_takes_env_as_the_other_verbs_do():
    study = snake_zoo.tune("sarsa-frozenlake", env={"is_slippery": False}, **QUICK)
    assert read_recipe(study.recipe).env.keywords["is_slippery"] is False


@pytest.mark.parametrize("name", RECIPES)
def test_every_built_in_recipe_can_be_tuned(name):
    assert _search_space(read_recipe(name))
