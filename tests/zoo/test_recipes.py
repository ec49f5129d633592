from pathlib import Path

import pytest

from snake_env.errors import InputError
from snake_zoo.catalog import RECIPES
from snake_zoo.runs.recipe import parse_overrides, read_recipe

LAKE = ["SFFF", "FHFH", "FFFG"]


def changed(recipe, *assignments):
    return read_recipe(recipe, parse_overrides(assignments))


@pytest.mark.parametrize(
    ("typed", "meant"), [(".015", 0.015), ("1.", 1.0), ("-.5", -0.5), ("True", True), ("a.", "a.")]
)
def test_values_may_be_typed_loosely(typed, meant):
    assert parse_overrides([f"key={typed}"]) == {"key": meant}


@pytest.mark.parametrize("name", RECIPES)
def test_every_recipe_survives_being_written_out(name):
    Path("copy.toml").write_text(read_recipe(name).to_toml())
    assert read_recipe("copy.toml") == read_recipe(name)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_recipe_and_its_map_as_people_save_them(encoding, newline):
    Path("mine").mkdir()
    text = RECIPES["sarsa-classic"].read_text().replace("[env]", '[env]  # café\ndesc = "lake.txt"')
    Path("mine/lake.toml").write_text(text, encoding, newline=newline)
    Path("mine/lake.txt").write_text("\n" + " \n".join(LAKE).lower(), encoding, newline=newline)
    recipe = read_recipe("mine/lake.toml")
    assert (recipe.name, recipe.env.keywords["desc"], recipe.agent.gamma) == ("lake", LAKE, 0.95)


def test_overrides():
    recipe = changed(
        "dqn-snake-12",
        "gamma=0.5",
        "agent.network.hidden=[8]",
        "env.level=donut",
        "steps=1e3",
        "double=True",
    )
    assert (recipe.agent.gamma(1), recipe.agent.network.hidden) == (0.5, (8,))
    assert recipe.agent.double
    assert recipe.budget.steps == 1000
    assert len(recipe.env.keywords["level"]) == 10
    assert changed("sarsa-classic", "epsilon.end=0.1").agent.epsilon(0.5) == 0.5
    assert changed("champion", "network.hidden=[8]").agent.network.encoder == "conv"


@pytest.mark.parametrize(
    ("recipe", "assignment", "message"),
    [
        ("dqn-snak", "seed=1", "did you mean 'dqn-snake'"),
        ("missing.toml", "seed=1", "cannot read 'missing.toml'"),
        ("dqn-snake", "gamma", "KEY=VALUE"),
        ("dqn-snake", "gama=1", "did you mean 'gamma'"),
        ("dqn-snake", "agent.batchsize=1", "did you mean 'batch_size'"),
        ("dqn-snake", "network.hiden=[1]", "did you mean 'hidden'"),
        ("dqn-snake", "epsilon.ned=1", "did you mean 'end'"),
        ("dqn-snake", "env.sise=12", "did you mean 'size'"),
        ("dqn-snake", "gamma=2", "from 0 to 1"),
        ("dqn-snake", "gamma=0,9", "from 0 to 1"),
        ("dqn-snake", "optimizer=sgd", "'adam' or 'rmsprop'"),
        ("dqn-snake", "kind=ppo", "tabular, dqn, sb3-dqn"),
        ("dqn-snake", "memory_size=10", "memory_size must be at least"),
        ("dqn-snake", "minutes=0", "greater than 0"),
        ("dqn-snake", "env.size=3", "from 6 to 256"),
        ("sarsa-classic", "env.id=FrozenLake-v0", "use FrozenLake-v1"),
        ("sarsa-classic", "env.id=CliffWalking-v0", "use CliffWalking-v1"),
        ("sarsa-classic", "env.id=Taxi-v3", "use Taxi-v4"),
        ("sarsa-classic", "env.id=os:Thing-v0", "would import code"),
        ("sarsa-classic", "env.slippery=false", "did you mean 'is_slippery'"),
        ("sarsa-classic", "env.is_slippery=no", "true or false"),
        ("sarsa-classic", "env.reward_schedule=[inf, 0, 0]", "must be finite"),
        ("sarsa-classic", "env.reward_schedule=[1, nan, 0]", "must be finite"),
        ("sarsa-classic", "env.id=Mine-v0", "If it is your own env"),
        ("dqn-snake", "evaluation.env.sise=12", "did you mean 'size'"),
        ("sarsa-classic", "env.success_rate=1.5", "from 0 to 1"),
        ("sarsa-classic", "env.map_name=5x5", "'4x4', '8x8'"),
        ("sarsa-classic", 'env.desc=["SF", "G"]', "ragged"),
        ("sarsa-classic", 'env.desc=["FF", "FG"]', "no start"),
        ("sarsa-classic", 'env.desc=["SF", "FF"]', "no goal"),
        ("sarsa-classic", 'env.desc=["SX", "FG"]', "unknown character 'X'"),
        ("sarsa-classic", "env.desc={size=1000}", "a random map takes size"),
    ],
)
def test_mistakes_are_named(recipe, assignment, message):
    with pytest.raises(InputError, match=message):
        changed(recipe, assignment)


def test_a_random_map_is_stored_with_a_time_limit_that_fits():
    keywords = changed("sarsa-frozenlake", "env.desc={size=12, seed=1}").env.keywords
    assert (len(keywords["desc"]), keywords["max_episode_steps"]) == (12, 300)


@pytest.mark.parametrize(("env_id", "key"), [("Taxi-v4", "is_rainy"), ("Blackjack-v1", "sab")])
def test_a_switch_of_any_env_takes_only_true_or_false(env_id, key):
    with pytest.raises(InputError, match=f"env.{key} must be true or false, not 'no'"):
        changed("sarsa-classic", f"env.id={env_id}", f"env.{key}=no")


def test_levels_to_train_and_to_evaluate_on_are_stored_inline():
    rows = ["######", *["#....#"] * 5, "######"]
    Path("level.txt").write_text("\n".join(rows))
    boards = 'env.levels=[8, "level.txt"]', "evaluation.env.level=level.txt"
    recipe = changed("sarsa-snake", "env.size=12", *boards)
    Path("level.txt").unlink()
    Path("copy.toml").write_text(recipe.to_toml())
    copy = read_recipe("copy.toml")
    assert (copy.env.board, copy.test_env.board) == ({"levels": [8, rows]}, {"level": rows})


def test_fitting_to_the_env_spares_a_chosen_encoder_and_other_kinds_of_learner():
    whole_board = "env.observation=egocentric"
    assert changed("dqn-snake", whole_board).agent.network.encoder == "snake"
    own = 'network = { encoder = "conv", channels = [8],'
    Path("mine.toml").write_text(RECIPES["dqn-snake"].read_text().replace("network = {", own))
    assert changed("mine.toml", whole_board).agent.network.encoder == "conv"
    assert changed("sarsa-frozenlake", "env.id=Snake-v0").agent.kind == "tabular"
    assert changed("dqn-frozenlake", "fit_to_env=true", "env.map_name=8x8").agent.kind == "dqn"


def test_evaluation_boards_may_differ_from_the_training_set_by_one_entry():
    recipe = changed(
        "sarsa-snake", "env.levels={count=3, size=8, walls=0.1}", "evaluation.env.levels.seed=50"
    )
    assert recipe.test_env.keywords["levels"] == recipe.env.keywords["levels"] | {"seed": 50}
    again = recipe.changed({"evaluation.env.levels.count": 2})
    assert again.test_env.keywords["levels"] == recipe.test_env.keywords["levels"] | {"count": 2}


def test_start_from_in_a_file_is_found_from_that_files_folder():
    Path("lab").mkdir()
    Path("lab/more.toml").write_text(
        f'start_from = "./first"\n{RECIPES["sarsa-snake"].read_text()}'
    )
    assert read_recipe("lab/more.toml").start_from == str(Path("lab/first").resolve())


@pytest.mark.parametrize("name", ["dqn-snake", "sb3-dqn-snake"])
def test_a_short_run_keeps_its_gradient_steps(name):
    def updates(steps, *changes):
        return changed(name, f"steps={steps}", *changes).agent.updates_due(0, steps)

    full = updates(300_000)
    assert all(full <= updates(steps) <= 2 * full for steps in (20_000, 77_777, 290_000))
    assert changed(name, "steps=300000").agent == read_recipe(name).agent
    assert updates(30_000, "fit_below_steps=0") == full // 10
    assert updates(30_000, "steps_per_update=1000") == 30
    assert changed(name, "steps=30000", "num_envs=99").agent == changed(name, "num_envs=99").agent
    with pytest.raises(InputError, match="fit_below_steps must be an integer"):
        changed(name, "fit_below_steps=soon")
    assert changed("sarsa-snake", "fit_below_steps=0") == read_recipe("sarsa-snake")
    with pytest.raises(InputError, match="for the DQNs"):
        changed("sarsa-snake", "fit_below_steps=100")
