from pathlib import Path

import gymnasium
import numpy as np
import pytest

import snake_zoo
from snake_agents.learning import Budget, under
from snake_zoo.kinds import make_learner
from snake_zoo.runs.recipe import read_recipe
from snake_zoo.runs.run_folder import RunFolder

OWN = {"env.desc": {"size": 12, "seed": 3}}


@pytest.mark.parametrize(
    ("recipe", "changes", "share"),
    [
        ("sarsa-frozenlake", OWN, 0.95),
        ("sarsa-frozenlake8x8", {"env.desc": {"size": 32}, "env.is_slippery": False}, 1),
        ("sarsa-frozenlake", {"env.desc": {"size": 12}}, 0.9),  # the optimum is 0.00045
    ],
)
def test_the_default_recipes_learn_a_lake_of_ones_own(recipe, changes, share, capsys):
    run = snake_zoo.train(recipe, overrides=changes)
    assert run.exact["exact"] >= share * run.exact["optimum"] > 0
    assert f"of an optimum of {run.exact['optimum']:#.4g}" in run.summary()
    assert capsys.readouterr().err == ""
    assert not any("score" in row for row in run.metrics)  # its episodes started anywhere


def test_the_budget_follows_the_map_and_yields_to_the_user():
    small, large = (
        read_recipe("sarsa-frozenlake", {"env.desc": {"size": size}}) for size in (20, 40)
    )
    assert large.budget.steps > 6 * small.budget.steps
    assert large.agent.gamma > small.agent.gamma
    chosen = read_recipe("sarsa-frozenlake", OWN | {"gamma": 0.9, "budget.episodes": 5})
    assert (chosen.agent.gamma, chosen.budget.steps, chosen.budget.episodes) == (0.9, None, 5)
    assert not read_recipe("sarsa-frozenlake").agent.exploring_starts
    assert not read_recipe("sarsa-classic", OWN).agent.exploring_starts


def test_a_large_gap_is_pointed_out(capsys):
    snake_zoo.train("sarsa-frozenlake", overrides=OWN, steps=2000)
    assert "The gap to the optimum is large" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("env", "message"),
    [
        ({"desc": ["SFH", "FHF", "HFG"]}, "No way leads from the start to the goal"),
        ({"desc": ["SFFFG"], "max_episode_steps": 3}, "it is 4 steps away"),
    ],
)
def test_a_goal_out_of_reach_is_reported_before_training(env, message, capsys):
    said = []
    run = snake_zoo.train(
        "sarsa-frozenlake", env=env, listener=lambda *_: said.append(capsys.readouterr().err)
    )
    assert message in said[0]
    assert run.metadata.steps <= 1000


@pytest.mark.parametrize(
    ("name", "least"), [("sarsa-frozenlake-timed", 0.743), ("sarsa-frozenlake8x8-timed", 0.905)]
)
def test_the_timed_tables_beat_what_any_untimed_one_can(name, least):
    agent = snake_zoo.load(name)
    result = snake_zoo.evaluate(agent, episodes=300)
    assert least <= result.exact["exact"] <= result.exact["optimum"]
    assert result.scores.mean() == pytest.approx(result.exact["exact"], abs=0.07)
    assert np.array_equal(result.won, result.scores == 1)
    assert agent.env.title == snake_zoo.load(name.removesuffix("-timed")).env.title
    with pytest.raises(ValueError, match="make_env"):
        agent.predict(gymnasium.make(agent.env.id).reset()[0])
    with pytest.raises(ValueError, match="time_left"):
        agent.make_env(time_left=3)


def test_the_timed_recipe_learns_to_use_the_time():
    assert snake_zoo.train("sarsa-frozenlake-timed").score > 0.743


@pytest.mark.parametrize(
    ("name", "steps", "episodes"), [("tabular", 30_000, 742), ("tabular-stepped", 1500, 59)]
)
def test_a_checkpoint_of_the_first_release_goes_on_from_its_table(name, steps, episodes):
    folder = RunFolder(Path(__file__).parent / "format-1/unfinished" / name)
    arrays, values = folder.read_checkpoint()
    learner = make_learner(folder.read_recipe())
    learner.restore(under("learner", arrays), values["learner"])
    assert (learner.steps, learner.episodes) == (steps, episodes)
    assert learner.q.tobytes() == arrays["learner/q"].tobytes()

    before, row = learner.q.copy(), learner.snapshot()[1]["counts"]["paused_in"]
    learner.learn(Budget(steps=steps + 1), 1)
    assert np.flatnonzero((learner.q != before).any(axis=1)).tolist() == [row]


def test_the_blackjack_table_loses_little():
    assert snake_zoo.evaluate("sarsa-blackjack", episodes=20_000).scores.mean() >= -0.06
