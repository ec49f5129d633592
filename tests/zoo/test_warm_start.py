import numpy as np
import pytest

import snake_zoo
from snake_env.errors import InputError
from snake_zoo.runs.run_folder import RunFolder

LAST = {"evaluation.count": 1, "evaluation.episodes": 10, "evaluation.keep": "last"}


@pytest.mark.parametrize(
    ("name", "steps", "least"),
    [
        ("sarsa-frozenlake", 200_000, 0.72),
        ("sarsa-snake", 20_000, 14),
        ("dqn-snake", 30_000, 55),
        ("sb3-dqn-snake", 30_000, 45),
        ("sb3-ppo-snake", 30_000, 40),
    ],
)
def test_a_good_agent_trained_a_little_further_stays_good(name, steps, least):
    run = snake_zoo.train(name, steps=steps, start_from=name, overrides=LAST)
    assert run.metrics[0]["steps"] == 0
    assert min(run.metrics[0]["eval_score"], run.score) > least
    before, after = (RunFolder(path).read_weights() for path in (snake_zoo.load(name).folder, run))
    assert not all(np.array_equal(before[key], after[key]) for key in before)


def test_the_starting_weights_are_kept_if_training_spoils_them():
    ruinous = {"alpha": 1.0, "gamma": 0.0, "epsilon": 1.0, "evaluation.keep": "best"}
    name = "sarsa-frozenlake"
    run = snake_zoo.train(name, steps=10**6, start_from=name, overrides=LAST | ruinous)
    assert (run.recipe.agent.alpha(0), run.metadata.weights_step) == (1, 0)
    assert run.metrics[-1]["eval_score"] < 0.7 < run.score


def test_another_board_from_a_folder_and_the_saved_recipe_repeats_it():
    first = snake_zoo.load("sarsa-snake").folder
    run = snake_zoo.train("sarsa-snake", steps=2000, start_from=first, env={"level": "rooms"})
    assert run.metrics[0]["eval_score"] > 1
    again = snake_zoo.train(run / "recipe.toml")
    assert np.array_equal(again.agent.policy.q, run.agent.policy.q)


def test_the_source_says_what_the_network_is_and_sees():
    source = snake_zoo.load("dqn-snake-frames")
    run = snake_zoo.train("dqn-snake", steps=1, start_from=source, overrides=LAST)
    assert (run.recipe.env.view, run.recipe.start_from) == (source.env.view, source.name)
    assert run.score > 55
    with pytest.raises(InputError, match="needs observation='grid'"):
        snake_zoo.train(
            "dqn-snake", start_from=source, env={"observation": "egocentric", "frame_stack": None}
        )


def test_layers_that_do_not_fit_are_named(capsys):
    name = "dqn-snake-frames"
    snake_zoo.train(name, steps=1, start_from=name, env={"size": 8}, overrides=LAST)
    assert "nothing that fits body.0.far" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("recipe", "source", "message"),
    [
        ("sarsa-frozenlake8x8", "sarsa-frozenlake", r"q needs shape \(64, 4\)"),
        ("dqn-frozenlake", "sarsa-frozenlake", "none of sarsa-frozenlake's weights fit"),
        ("dqn-snake", "solver", "pretrained agent's name or a run folder"),
    ],
)
def test_a_source_that_cannot_help_is_refused(recipe, source, message, tmp_path):
    with pytest.raises(InputError, match=message):
        snake_zoo.train(recipe, out="run", start_from=source)
    assert not (tmp_path / "run").exists()


def test_changing_one_entry_of_a_setting_keeps_the_rest_of_a_warm_start():
    tiny = {"network.hidden": [8], "num_envs": 4}
    source = snake_zoo.train("dqn-frozenlake", steps=1, overrides=tiny | LAST)
    changes = {"network.value_scale": 0.5, "agent.learning_rate.end": 1e-6, "epsilon.end": 0.03}
    run = snake_zoo.train("dqn-frozenlake", steps=1, start_from=source, overrides=changes | LAST)
    config, first_rate = run.recipe.agent, source.recipe.agent.learning_rate.start
    assert (config.network.hidden, config.network.value_scale) == ((8,), 0.5)
    assert (config.learning_rate(0), config.learning_rate.end) == (first_rate * 0.1, 1e-6)
    assert config.epsilon(0) == 0.03
