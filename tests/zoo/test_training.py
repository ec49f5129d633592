import json
import os
import resource
import signal
import sys
from pathlib import Path

import psutil
import pytest

import snake_zoo
from snake_zoo.runs import session
from snake_zoo.runs.run_folder import RunFolder

SMALL = {
    "num_envs": 8,
    "steps_per_update": 32,
    "batch_size": 16,
    "learning_starts": 100,
    "memory_size": 1000,
}
BRIEF = {"evaluation.count": 4, "evaluation.episodes": 3}
TINY_SNAKE = SMALL | BRIEF | {"env.size": 6, "env.max_idle_steps": 20}
RUNS = {
    "compiled table": ("sarsa-frozenlake", 100_000, {"method": "n-step-sarsa"}),
    "stepped table": ("sarsa-snake", 20_000, BRIEF | {"method": "sarsa-lambda"}),
    "dqn": ("dqn-snake", 3000, TINY_SNAKE),
    "dqn on frames": (
        "dqn-classic",
        300,
        BRIEF | {"env.max_episode_steps": 20, "network.hidden": [8]},
    ),
    "dqn on cartpole": ("dqn-cartpole", 2000, SMALL | BRIEF),
    "champion": ("champion", 2000, BRIEF | {"env.size": 6, "num_envs": 4}),
}
# The command line, with checkpoints often enough to test in a moment.
EAGER_ZOO = """
import snake_zoo.runs.session, snake_zoo.__main__
snake_zoo.runs.session.CHECKPOINT_SECONDS = 0.2
snake_zoo.__main__.main()
"""


def result_of(path):
    rows = [row | {"seconds": 0} for row in RunFolder(path).read_metrics()]
    return Path(path, "weights.safetensors").read_bytes(), rows


def options(overrides):
    return [
        word for key, value in overrides.items() for word in ("--set", f"{key}={json.dumps(value)}")
    ]


def interrupt_at(share):
    return lambda progress, _: progress >= share and os.kill(os.getpid(), signal.SIGINT)


@pytest.mark.parametrize("kind", RUNS)
def test_a_resumed_run_equals_an_unbroken_one(kind):
    recipe, steps, overrides = RUNS[kind]
    snake_zoo.train(recipe, 3, "whole", steps=steps, overrides=overrides)
    with pytest.raises(KeyboardInterrupt):
        snake_zoo.train(
            recipe, 3, "broken", steps=steps, overrides=overrides, listener=interrupt_at(0.3)
        )
    assert RunFolder("broken").read_metadata().status == "interrupted"
    assert snake_zoo.load("./broken").name == recipe
    with pytest.raises(KeyboardInterrupt):
        snake_zoo.train(recipe, out="broken", resume=True, listener=interrupt_at(0.6))
    snake_zoo.train(recipe, out="broken", resume=True)
    assert result_of("broken") == result_of("whole")
    assert sorted(path.name for path in Path("broken").iterdir()) == [
        "metrics.csv",
        "recipe.toml",
        "run.json",
        "weights.safetensors",
    ]


def test_sb3_resumes_with_its_weights_and_step_count():
    with pytest.raises(KeyboardInterrupt):
        snake_zoo.train(
            "sb3-dqn-snake", 0, "run", steps=6400, overrides=TINY_SNAKE, listener=interrupt_at(0.5)
        )
    before = RunFolder("run").read_metrics()
    snake_zoo.train("sb3-dqn-snake", out="run", resume=True)
    after = RunFolder("run").read_metrics()
    assert (after[: len(before)], after[-1]["steps"]) == (before, 6400)


def test_ctrl_c_kill_9_and_the_lock_with_real_processes(start, wait_for):
    words = [
        "train",
        "dqn-snake",
        "--steps",
        20_000,
        *options(TINY_SNAKE),
        "--out",
        "run",
        "--resume",
    ]
    checkpoint = Path("run/checkpoint.safetensors")

    first = start(sys.executable, "-c", EAGER_ZOO, *words)
    wait_for(checkpoint.exists)
    psutil.Process(first.pid).suspend()
    with pytest.raises(ValueError, match="in use by another running process"):
        snake_zoo.train("dqn-snake", out="run", resume=True)
    first.send_signal(signal.SIGINT)
    psutil.Process(first.pid).resume()
    errors = first.communicate()[1]
    assert (first.returncode, "--resume" in errors, "Traceback" in errors) == (130, True, False)

    written = checkpoint.stat().st_mtime_ns
    second = start(sys.executable, "-c", EAGER_ZOO, *words)
    wait_for(lambda: checkpoint.stat().st_mtime_ns != written)
    second.kill()
    assert second.wait() == -signal.SIGKILL

    snake_zoo.train("dqn-snake", out="run", resume=True)
    snake_zoo.train("dqn-snake", out="whole", steps=20_000, overrides=TINY_SNAKE)
    assert result_of("run") == result_of("whole")


def test_a_run_that_died_before_its_first_checkpoint_starts_again():
    with pytest.raises(ZeroDivisionError):
        snake_zoo.train("sarsa-frozenlake", out="run", steps=10_000, listener=lambda *_: 1 / 0)
    snake_zoo.train("sarsa-frozenlake", out="run", resume=True)
    assert result_of("run") == result_of(snake_zoo.train("sarsa-frozenlake", steps=10_000))


def test_a_full_disk_leaves_the_last_good_checkpoint(start):
    with pytest.raises(KeyboardInterrupt):
        snake_zoo.train("sarsa-snake", out="run", steps=2_000_000, listener=interrupt_at(0.01))
    good = Path("run/checkpoint.safetensors").read_bytes()

    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))

    words = ["train", "sarsa-snake", "--out", "run", "--resume"]
    process = start(sys.executable, "-c", EAGER_ZOO, *words, preexec_fn=limit_files)
    errors = process.communicate()[1]
    assert "cannot write run/checkpoint.safetensors" in errors
    assert (process.returncode, "Traceback" in errors) == (1, False)
    assert Path("run/checkpoint.safetensors").read_bytes() == good


@pytest.mark.parametrize("recipe", ["dqn-snake", "sb3-dqn-snake"])
def test_a_diverged_loss_stops_the_run_and_keeps_the_checkpoint(recipe, monkeypatch):
    monkeypatch.setattr(session, "CHECKPOINT_SECONDS", 0)
    huge = {"env.reward": {"fruit": 3e38, "step": 3e38}}
    with pytest.raises(ArithmeticError, match="training diverged"):
        snake_zoo.train(recipe, out="run", steps=6400, overrides=TINY_SNAKE | huge)
    assert RunFolder("run").read_metadata().status == "failed"
    assert all(abs(array).max() < 10 for array in RunFolder("run").read_weights().values())


def test_nothing_is_overwritten():
    first = snake_zoo.train("sarsa-classic")
    assert snake_zoo.train("sarsa-classic") != first
    before = result_of(first)
    with pytest.raises(ValueError, match="already holds a run"):
        snake_zoo.train("sarsa-classic", out=first)
    with pytest.raises(ValueError, match="started with seed = 0, not 1"):
        snake_zoo.train("sarsa-classic", 1, first, resume=True)
    with pytest.raises(ValueError, match="was started with"):
        snake_zoo.train("sarsa-snake", out=first, resume=True)
    assert result_of(snake_zoo.train("sarsa-classic", out=first, resume=True)) == before
    for resume in (False, True):
        with pytest.raises(ValueError, match="not empty"):
            snake_zoo.train("sarsa-classic", out="runs", resume=resume)


def test_a_recipe_that_does_not_fit_leaves_no_folder():
    with pytest.raises(ValueError, match="Discrete"):
        snake_zoo.train("sarsa-snake", out="run", overrides={"env.observation": "grid"})
    assert not Path("run").exists()


def test_the_saved_recipe_repeats_the_run_without_the_map_file():
    Path("lake.txt").write_text("SFF\nFHG")
    snake_zoo.train("sarsa-frozenlake", 5, "a", steps=5000, overrides={"env.desc": "lake.txt"})
    Path("lake.txt").unlink()
    assert result_of(snake_zoo.train("a/recipe.toml")) == result_of("a")


def test_the_best_evaluation_is_the_one_kept():
    folder = RunFolder(
        snake_zoo.train("sarsa-snake", steps=20_000, overrides=BRIEF | {"alpha": 0.9})
    )
    scores = {
        row["steps"]: row["eval_score"] for row in folder.read_metrics() if "eval_score" in row
    }
    assert len(scores) == 4
    assert scores[folder.read_metadata().weights_step] == max(scores.values())


def test_budgets_in_episodes_and_minutes():
    assert RunFolder(snake_zoo.train("sarsa-classic")).read_metadata().episodes == 100
    rounds = []
    folder = snake_zoo.train(
        "sarsa-frozenlake", minutes=0.02, listener=lambda _, row: rounds.append(row)
    )
    assert RunFolder(folder).read_metadata().seconds > 1
    assert rounds[0]["steps"] >= 100_000  # whole rounds, as under a step budget


def test_sarsa_reaches_the_best_policy_that_ignores_the_clock(zoo):
    snake_zoo.train("sarsa-frozenlake", 7, "run")
    summary = json.loads(zoo("eval", "./run", "--json"))
    assert (round(summary["exact"], 4), round(summary["optimum"], 4)) == (0.7402, 0.7442)
    assert (
        summary["score_interval"][0] - 0.02 < summary["exact"] < summary["score_interval"][1] + 0.02
    )


def test_memory_stays_flat():
    sizes = []
    process = psutil.Process()
    snake_zoo.train(
        "dqn-snake",
        steps=200_000,
        overrides=BRIEF,
        listener=lambda *_: sizes.append(process.memory_info().rss),
    )
    assert sizes[-1] - sizes[len(sizes) // 3] < 25 * 2**20
