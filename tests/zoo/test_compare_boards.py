"""Who plays on which board, and the gap to other boards."""

import csv
from pathlib import Path

import pytest

import snake_zoo
from snake_env.errors import InputError
from snake_zoo.catalog import PRETRAINED
from snake_zoo.comparing import leaderboard
from snake_zoo.comparing.entries import make_entries
from snake_zoo.runs.recipe import parse_env

QUICK = {"steps": 2000, "episodes": 5, "out": "out"}


def read_csv(path):
    return list(csv.DictReader(Path(path).read_text("utf-8").splitlines()))


def test_other_evaluation_boards_give_a_second_score():
    overrides = {"evaluation.env": {"size": 6}, "evaluation.episodes": 5}
    found = snake_zoo.compare(["sarsa-snake", "greedy"], overrides=overrides, **QUICK)
    for record, agent in zip(found.agents, (found.runs[0]["folder"], "greedy"), strict=True):
        assert record["score"] == snake_zoo.evaluate(agent, 5).scores.mean()
        assert record["test_score"] == snake_zoo.evaluate(agent, 5, env={"size": 6}).scores.mean()
    assert "Scores on the evaluation boards: Snake-v0, size=6" in str(found)


def test_a_leaderboard_leaves_out_the_built_in_agents_that_cannot_play(monkeypatch):
    monkeypatch.setattr(leaderboard, "PRETRAINED", ["sarsa-frozenlake", "sarsa-snake"])
    monkeypatch.setattr(leaderboard, "SCRIPTED", ["random", "hamiltonian"])
    board = snake_zoo.leaderboard(episodes=5, env={"size": 7})
    assert [row["agent"] for row in board.tasks["Snake-v0, size=7"]] == ["sarsa-snake", "random"]
    assert "sarsa-frozenlake, hamiltonian" in str(board)
    with pytest.raises(InputError, match="hamiltonian"):
        snake_zoo.leaderboard(["hamiltonian"], env={"size": 7})
    with pytest.raises(InputError, match="did you mean 'size'"):
        snake_zoo.leaderboard(env={"sise": 7})


def test_one_board_written_in_two_ways_is_one_table():
    agents = [snake_zoo.load("random").on(size=size) for size in (10, [10, 10])]
    found = snake_zoo.compare(agents, episodes=5)
    assert [(row["task"], row["agent"]) for row in found.agents] == [
        ("Snake-v0", "random"),
        ("Snake-v0", "random (2)"),
    ]


def test_who_inherits_which_env_settings():
    def envs(names, **changes):
        overrides = {f"env.{key}": value for key, value in changes.items()}
        return [entry.env.keywords for entry in make_entries(names, {}, overrides)]

    assert envs(["dqn-classic", "hamiltonian"])[1] == {"observation": "planes"}
    assert envs(["dqn-snake-12", "solver"], observation="grid")[1] == {
        "observation": "planes",
        "size": 12,
    }
    assert envs([str(PRETRAINED["sarsa-snake"]), "greedy"], size=8)[0]["size"] == 8
    assert envs(["sarsa-snake", "greedy"], level=None)[1] == {"observation": "planes"}
    with pytest.raises(ValueError, match="did you mean 'size'"):
        envs(["random", "greedy"], sise=12)
    with pytest.raises(ValueError, match="only env"):
        make_entries(["greedy"], {}, {"gamma": 0.5})


def test_a_dotted_env_keyword_changes_one_entry_for_recipes_and_agents_alike():
    levels = {"count": 3, "size": 8, "walls": 0.1}
    changes = {f"env.levels.{key}": value for key, value in levels.items()}
    recipe, player = make_entries(["sarsa-snake", "greedy"], {}, changes)
    assert recipe.env.title == player.env.title != "Snake-v0"
    unseen = snake_zoo.evaluate(player.source, 1, env=parse_env(["env.levels.seed=50"])).task
    assert unseen.keywords["levels"] == player.env.keywords["levels"] | {"seed": 50}


def test_a_leaderboard_has_one_table_for_a_board_however_its_agents_began_in_training():
    agents = [snake_zoo.load("greedy").on(start="random"), snake_zoo.load("random")]
    for env, title in (({}, ""), ({"start": "random"}, ", start=random")):
        board = snake_zoo.leaderboard(agents, episodes=2, env={"size": 8} | env)
        assert list(board.tasks) == [f"Snake-v0, size=8{title}"]


def test_the_gap_to_larger_levels_is_in_shares_and_seen_levels_are_counted():
    blocks = {"count": 10, "size": 12, "walls": 0.2, "block": 2}
    larger = {"evaluation.env.levels": blocks | {"size": 16}, "evaluation.episodes": 2}
    found = snake_zoo.compare(
        ["sarsa-snake", "greedy", "solver"],
        env={"levels": blocks},
        overrides=larger,
        steps=500,
        episodes=40,
        out="out",
    )
    _, greedy, solver = found.agents
    assert (solver["share"], solver["test_share"], solver["gap"]) == (1, 1, 0)
    assert greedy["share"] == pytest.approx(greedy["score"] / solver["score"])
    assert greedy["test_score"] > greedy["score"]
    assert greedy["gap_interval"][0] < greedy["gap"] < min(0, greedy["gap_interval"][1])
    assert float(read_csv("out/summary.csv")[1]["gap_low"]) == greedy["gap_interval"][0]
    assert "walls of a training level" not in " ".join(str(found).split())
    assert len(found.figures[solver["task"]].axes) == 4

    run = found.runs[0]["folder"]
    games = snake_zoo.evaluate(run, 30, env={"levels.seed": 7})
    assert "3 of the 10 evaluation levels" in " ".join(str(games).split())
    assert snake_zoo.evaluate(run, 1).remarks == []
    rows = read_csv(games.save("games.csv"))
    shares = [float(row["fruits"]) / int(row["possible"]) for row in rows]
    assert games.summary()["share"] == pytest.approx(sum(shares) / 30)


def test_scripted_players_join_the_board_of_a_run_folder_if_they_can():
    run = snake_zoo.train("sarsa-snake", steps=100, env={"level": "donut"}, quiet=True)
    agents = [run, "greedy", "hamiltonian"]
    tables = snake_zoo.leaderboard(agents, episodes=2).tasks
    assert {title: len(rows) for title, rows in tables.items()} == {
        "Snake-v0, level=donut": 2,
        "Snake-v0": 1,
    }
    titles = [entry.env.title for entry in make_entries(agents, {}, {})]
    assert titles == ["Snake-v0, level=donut"] * 2 + ["Snake-v0"]
