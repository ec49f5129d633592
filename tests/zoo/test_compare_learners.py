"""Users' own learners in a comparison."""

import functools
import os
import signal
import sys
import tempfile
import threading
import time
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.envs.toy_text import FrozenLakeEnv

import snake_zoo
from snake_env.errors import InputError
from snake_zoo.comparing.entries import make_entries
from snake_zoo.comparing.parcels import pack

LAKE = {"id": "FrozenLake-v1", "desc": ["SG"], "is_slippery": False}
QUICK = {"steps": 200, "episodes": 5, "out": "out"}
LEARNER = """
from moves import ACTION

RUNS = []

def learn(make_env, seed):
    RUNS.append(seed)
    print("chatter")
    env = make_env()
    while True:
        env.reset(), env.step(0)
        yield lambda state: ACTION if len(RUNS) == 1 else 0
"""


def constant(make_env, seed, action=2):
    env = make_env()
    while True:
        env.reset(), env.step(action)
        yield lambda state: action


def raises(make_env, seed):
    yield np.zeros(2) + np.zeros(3)


def crashes(make_env, seed):
    yield os.kill(os.getpid(), signal.SIGSEGV)


def never_yields(make_env, seed):
    env = make_env()
    while env.reset() and env.step(0):
        pass


def never_steps(make_env, seed):
    yield time.sleep(1000)


@pytest.fixture(autouse=True)
def forget_the_users_modules(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    for name in ("lab_learner", "moves"):
        sys.modules.pop(name, None)


def test_learners_that_fail_are_reported_and_the_others_kept(monkeypatch):
    Path("scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(Path("scratch").resolve()))
    learners = [raises, crashes, never_yields, never_steps, lambda env, seed: constant(env, seed)]
    found = snake_zoo.compare(learners, minutes=0.005, episodes=5, env=LAKE)
    assert found.scores == {"<lambda>": [1]}
    bug, crash, silent, hung = found.failures
    assert "yield np.zeros(2) + np.zeros(3)" in bug
    assert "could not be broadcast" in bug
    assert "snake_zoo" not in bug
    assert "Segmentation fault" in crash
    assert "never yielded" in silent
    assert "without an env step" in hung
    assert "in never_steps" in hung
    assert "could not be broadcast" in Path("runs/compare/report.html").read_text()
    assert list(Path("scratch").iterdir()) == []


def test_an_edit_to_a_learners_imports_trains_it_again_and_destroys_nothing(capfd):
    Path("lab_learner.py").write_text(LEARNER)

    def compare(action):
        Path("moves.py").write_text(f"ACTION = {action}")
        agents = ["lab_learner:learn", "sarsa-classic"]
        found = snake_zoo.compare(agents, seeds=2, jobs=1, env=LAKE, **QUICK)
        return found.scores["lab_learner:learn"], [run["reused"] for run in found.runs]

    assert compare(2) == ([1, 1], [False] * 4)
    assert compare(0) == ([0, 0], [False, False, True, True])
    assert compare(2) == ([1, 1], [True] * 4)
    printed = capfd.readouterr()
    assert printed.out == ""
    assert "made by other code" in printed.err


def test_a_named_learner_gets_the_env_that_its_file_names_now():
    for size in (8, 12):
        keywords = f"learn.env_keywords = {{'size': {size}}}"
        Path("lab_learner.py").write_text(f"def learn(make_env, seed): yield\n{keywords}")
        assert make_entries(["lab_learner:learn"], {}, {})[0].env.keywords == {"size": size}


def test_a_notebooks_learner_is_known_by_its_code_and_not_by_its_place():
    def digest(rate, method="return x", before=""):
        cell = f"""{before}
import numba
RATE = numba.njit(lambda: {rate})
class Net:
    def __call__(self, x):
        {method}
def learn(make_env, seed):
    yield lambda state: Net()(RATE()) in {{"a", "b"}}
"""
        names = {"__name__": "__main__"}
        exec(compile(cell, f"cell-{len(before)}", "exec"), names)
        return pack(names["learn"], "Snake-v0", "learn").digest

    assert digest(0.1) == digest(0.1, before="\n\nUNUSED = 1")
    assert len({digest(0.1), digest(0.2), digest(0.1, "return -x")}) == 3


def test_a_script_needs_no_main_guard_and_may_define_its_env(start):
    Path("script.py").write_text(f"""
import functools, gymnasium, snake_zoo
from gymnasium.envs.toy_text import FrozenLakeEnv

class Rink(FrozenLakeEnv):
    def __init__(self, render_mode=None):
        super().__init__(render_mode, ["SG"], is_slippery=False)

def constant(make_env, seed, action):
    env = make_env()
    while True:
        env.reset(), env.step(action)
        yield lambda state: action

gymnasium.register("Rink-v0", "__main__:Rink", max_episode_steps=5)
agents = {{str(action): functools.partial(constant, action=action) for action in (0, 2)}}
print(snake_zoo.compare(agents, env={{"id": "Rink-v0"}}, **{QUICK}).scores)
""")
    output, errors = start(sys.executable, "script.py").communicate(timeout=120)
    assert output.splitlines() == ["{'0': [0.0], '2': [1.0]}"], errors


def test_a_recipe_trains_on_an_env_that_was_registered_here(monkeypatch):
    class Rink(FrozenLakeEnv):
        def __init__(self, render_mode=None):
            super().__init__(render_mode, ["SG"], is_slippery=False)

    spec = gymnasium.envs.registration.EnvSpec("Rink-v0", Rink, max_episode_steps=5)
    monkeypatch.setitem(gymnasium.registry, "Rink-v0", spec)
    found = snake_zoo.compare(["sarsa-frozenlake"], env={"id": "Rink-v0"}, **QUICK)
    assert found.scores == {"sarsa-frozenlake": [1]}


def test_a_learner_gets_the_recipes_terms_unless_it_names_its_env():
    seeing = functools.partial(constant)
    seeing.env_keywords = {"observation": "grid"}
    entries = make_entries(["sarsa-snake", constant, seeing], {}, {"env.size": 8, "gamma": 0.5})
    twin, plain, own = (entry.recipe for entry in entries)
    assert (plain.env, plain.budget, plain.evaluation) == (twin.env, twin.budget, twin.evaluation)
    assert own.env.keywords == {"size": 8, "observation": "grid"}
    assert twin.evaluation.keep == "last"


def test_a_learner_that_cannot_travel_is_refused():
    with pytest.raises(InputError, match="cannot be sent"):
        snake_zoo.compare([functools.partial(constant, action=threading.Lock())], **QUICK)


def sets_its_own_seed(make_env, seed):
    env = make_env()
    env.reset(seed=42)
    while True:
        if any(env.step(0)[2:4]):
            env.reset()
        yield lambda state: 0


def test_a_labs_report_says_what_bears_on_fairness():
    blind = functools.partial(sets_its_own_seed)
    blind.env_keywords = {"observation": "grid"}
    agents = {"fixed": blind, "broken": raises, "table": "sarsa-snake"}
    few = {"evaluation.count": 1, "evaluation.episodes": 2}
    found = snake_zoo.compare(agents, seeds=5, steps=3000, episodes=30, overrides=few, out="out")
    fixed, table = found.agents
    assert (fixed["interval"], found.duels) == (None, [])
    assert table["interval"][0] < table["score"] < table["interval"][1]
    assert (fixed["sees"], table["sees"]) == ("grid", "features")
    assert fixed["seeds_to_target"] == 0 < table["seeds_to_target"]
    text = " ".join(str(found).split())
    assert "the same run, which counts once: fixed." in text
    assert "No better than random play: fixed." in text
    assert text.index("table table") < text.index("fixed your own")
    assert Path("out/summary.csv").read_text().splitlines()[-1].startswith("Snake-v0,broken,,,,5")


def test_a_learner_beside_recipes_for_two_games_gets_its_own_or_is_asked():
    recipes = ["sarsa-frozenlake", "sarsa-snake"]
    snake, lake = functools.partial(constant), functools.partial(constant)
    snake.env_keywords, lake.env_keywords = {"observation": "grid"}, {"id": "FrozenLake-v1"}
    entries = make_entries([snake, lake, *recipes], {}, {})
    assert [entry.env.id for entry in entries[:2]] == ["Snake-v0", "FrozenLake-v1"]
    assert entries[0].recipe.evaluation.episodes < 500  # sarsa-snake's own, to choose a table by
    with pytest.raises(InputError, match="constant: the recipes play FrozenLake-v1 and Snake-v0"):
        make_entries([constant, *recipes], {}, {})


def test_a_learner_may_be_named_by_its_path(zoo):
    Path("hand-ins").mkdir()
    Path("hand-ins/alice.py").write_text(LEARNER.replace("from moves import ACTION", "ACTION = 0"))
    words = ["--steps", 50, "--episodes", 2, "--set", "env.id=FrozenLake-v1"]
    assert "hand-ins/alice.py:learn" in zoo("compare", "hand-ins/alice.py:learn", *words)
    assert "below the current folder" in zoo("compare", "../alice.py:learn", *words, fails=True)


def test_seeds_that_differ_only_in_score_are_different_runs():
    def by_seed(make_env, seed):
        return constant(make_env, seed, action=2 * seed)

    found = snake_zoo.compare([by_seed], seeds=2, env=LAKE | {"desc": ["HSG"]}, **QUICK)
    assert (found.scores["by_seed"], found.agents[0]["score"]) == ([0, 1], 0.5)
