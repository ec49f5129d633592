import json
import os
import resource
import signal
import sys
import time
from pathlib import Path

import psutil
import pytest

import snake_zoo
from snake_env.errors import InputError
from snake_zoo.catalog import RECIPES
from snake_zoo.runs import session
from snake_zoo.runs.recipe import read_recipe
from snake_zoo.runs.run_folder import RunFolder
from snake_zoo.viewing.progress import showing_progress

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


@pytest.mark.parametrize(
    ("recipe", "small"),
    [("sb3-dqn-snake", SMALL), ("sb3-ppo-snake", {"num_envs": 8, "batch_size": 128})],
)
def test_sb3_resumes_with_its_weights_and_step_count(recipe, small):
    overrides = small | BRIEF | {"env.size": 6, "evaluation.keep": "last"}
    with pytest.raises(KeyboardInterrupt):
        snake_zoo.train(
            recipe, 0, "run", steps=3072, overrides=overrides, listener=interrupt_at(0.6)
        )
    folder = RunFolder("run")
    before, (arrays, values) = folder.read_metrics(), folder.read_checkpoint()
    # A bias that no training would reach shows whether the checkpoint's weights are the ones used.
    heads = [name for name in arrays if name.endswith(("q_net.0.bias", "action_net.bias"))]
    folder.write_checkpoint(arrays | {name: arrays[name] + 100 for name in heads}, values)
    after = snake_zoo.train(recipe, out="run", resume=True).metrics
    assert (after[: len(before)], after[-1]["steps"]) == (before, 3072)
    assert (folder.read_weights()["head.bias"] > 90).all()


def test_ppo_learns_and_reports_figures_of_its_own():
    overrides = BRIEF | {"num_envs": 32, "batch_size": 256, "evaluation.episodes": 20}
    run = snake_zoo.train("sb3-ppo-snake", steps=60_000, overrides=overrides)
    assert run.score > 5
    assert {"approx_kl", "explained_variance"} <= run.metrics[-1].keys()


def test_ppo_can_be_tuned():
    small = {"num_envs": 4, "batch_size": 64, "evaluation.count": 1, "evaluation.episodes": 2}
    snake_zoo.tune("sb3-ppo-snake", trials=2, steps=128, overrides=small, episodes=2, out="study")
    best, usual = (read_recipe(name, small) for name in ("study/best.toml", "sb3-ppo-snake"))
    assert best.agent.kind == "sb3-ppo"
    assert best.agent.learning_rate != usual.agent.learning_rate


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


def test_evaluations_are_dense_at_first_and_cover_other_boards():
    boards = {"evaluation.env": {"size": 6}, "evaluation.count": 5, "evaluation.episodes": 10}
    run = snake_zoo.train("sarsa-snake", steps=10_000, overrides=boards)
    rows = [row for row in run.metrics if "eval_score" in row]
    # A table plays the episode under way to its end.
    for row, due in zip(rows, [400, 1600, 3600, 6400, 10_000], strict=True):
        assert due <= row["steps"] < due + 300
    assert all({"eval_wins", "test_score", "test_wins"} <= row.keys() for row in rows)
    assert rows[-1]["test_score"] <= 13 < rows[-1]["eval_best"]


def test_of_equal_evaluations_the_last_is_kept():
    safe = {"desc": ["SG"], "is_slippery": False}
    run = snake_zoo.train("sarsa-classic", env=safe, overrides={"evaluation.keep": "best"})
    assert run.metadata.weights_step == run.metadata.steps


def test_the_learning_clock_leaves_out_start_up_evaluations_and_stops(monkeypatch):
    real = session.play
    monkeypatch.setattr(session, "play", lambda *words: time.sleep(0.15) or real(*words))
    options = {"out": "run", "minutes": 0.01, "overrides": BRIEF | {"clock": "learning"}}
    with pytest.raises(KeyboardInterrupt):
        snake_zoo.train("sarsa-snake", listener=interrupt_at(0.3), **options)
    begun = time.monotonic()
    run = snake_zoo.train("sarsa-snake", resume=True, started=begun - 100, **options)
    assert time.monotonic() - begun > 0.3
    assert 0.6 <= run.metadata.seconds == pytest.approx(run.metadata.learning_seconds, abs=1e-3)
    assert run.metadata.seconds < 0.9


def test_a_resume_does_not_pay_for_start_up_again():
    with pytest.raises(KeyboardInterrupt):
        snake_zoo.train("sarsa-frozenlake", out="run", minutes=0.02, listener=interrupt_at(0.1))
    late = time.monotonic() - 100
    run = snake_zoo.train("sarsa-frozenlake", out="run", resume=True, started=late)
    assert run.metadata.learning_seconds > 0.5
    assert run.metadata.seconds < 10


def test_slow_evaluations_do_not_eat_a_wall_clock_budget(monkeypatch):
    real = session.play
    monkeypatch.setattr(session, "play", lambda *words: time.sleep(0.2) or real(*words))
    run = snake_zoo.train("sarsa-snake", minutes=0.02, overrides=BRIEF | {"evaluation.count": 20})
    assert sum("eval_score" in row for row in run.metrics) == 2


@pytest.mark.parametrize("budget", [{"steps": 100_000}, {"minutes": 0.003}])
def test_a_coarse_clock(monkeypatch, budget):
    real = time.monotonic
    monkeypatch.setattr(time, "monotonic", lambda: real() // 0.0156 * 0.0156)
    with showing_progress("lake") as listener:
        run = snake_zoo.train("sarsa-frozenlake", listener=listener, **budget)
    assert run.metadata.status == "finished"


def test_metrics_that_a_spreadsheet_holds_open_stop_nothing_and_are_not_lost(monkeypatch):
    real = Path.replace

    def replace(path, target):
        if target.name == "metrics.csv" and target.exists():
            raise PermissionError(13, "Access is denied")
        return real(path, target)

    monkeypatch.setattr(Path, "replace", replace)
    monkeypatch.setattr(session, "CHECKPOINT_SECONDS", 0)
    run = snake_zoo.train("sarsa-frozenlake", steps=5)
    assert run.metrics[-1]["steps"] == 5
    assert "metrics-newer.csv" in run.remarks[-1]


def test_a_run_begun_on_a_gpu_resumes_without_one():
    with pytest.raises(KeyboardInterrupt):
        snake_zoo.train(
            "dqn-snake", out="run", steps=400, overrides=TINY_SNAKE, listener=interrupt_at(0.5)
        )
    folder = RunFolder("run")
    folder.write_metadata(folder.read_metadata().model_copy(update={"device": "cuda:99"}))
    folder.write_recipe(folder.read_recipe().changed({"device": "cuda:99"}))
    assert snake_zoo.train("dqn-snake", out="run", resume=True).metadata.device == "cpu"


def test_a_finished_run_says_so(zoo):
    snake_zoo.train("sarsa-classic", out="run")
    output = zoo("train", "sarsa-classic", "--out", "run", "--resume")
    assert "finished already" in output
    assert "Trained for" not in output


def test_an_edited_recipe_file_does_not_resume():
    text = RECIPES["sarsa-classic"].read_text()
    Path("mine.toml").write_text(text)
    snake_zoo.train("mine.toml", out="run")
    assert snake_zoo.train("mine.toml", out="run", resume=True).was_finished
    Path("mine.toml").write_text(text.replace("gamma = 0.95", "gamma = 0.5"))
    with pytest.raises(InputError, match=r"started with agent.gamma = 0.95, not 0.5.*`out`"):
        snake_zoo.train("mine.toml", out="run", resume=True)


def test_a_run_no_better_than_chance_says_so(capsys):
    bad = snake_zoo.train("sarsa-snake", steps=1, overrides={"evaluation.episodes": 100})
    assert "no better than random play" in capsys.readouterr().err
    assert "no better than random play" in bad._repr_html_()
    assert snake_zoo.train("sarsa-snake", steps=20_000, overrides=BRIEF).remarks == []
    noisy = {"env": {"id": "Blackjack-v1"}, "overrides": {"evaluation.count": 1}}
    assert snake_zoo.train("sarsa-frozenlake", steps=20_000, **noisy).remarks == []


@pytest.mark.parametrize(
    "env",
    [
        {"actions": "absolute"},
        {"observation": "planes", "frame_stack": None},
        {"observation": "egocentric", "frame_stack": None, "actions": "absolute"},
    ],
)
def test_the_snake_encoder_is_refused_what_it_cannot_read(env):
    with pytest.raises(InputError, match="snake encoder"):
        snake_zoo.train("dqn-snake-frames", out="run", env=env)
    assert not Path("run").exists()


def test_heads_are_refused_an_observation_that_cannot_choose_among_them():
    with pytest.raises(InputError, match="heads"):
        snake_zoo.train("dqn-snake-any", steps=1, env={"size": 8, "observation": "planes"})


def test_our_dqn_eats_after_a_labs_few_steps():
    overrides = {"evaluation.count": 1, "evaluation.episodes": 30}
    assert snake_zoo.train("dqn-snake", steps=20_000, overrides=overrides).score > 15


def test_a_run_that_was_fitted_to_its_budget_resumes_by_the_same_command():
    def train(length, **options):
        overrides = {"fit_below_steps": length, "evaluation.count": 1, "evaluation.episodes": 1}
        return snake_zoo.train("dqn-snake", 0, "out", steps=50, overrides=overrides, **options)

    train(1000)
    assert train(1000, resume=True).was_finished
    with pytest.raises(InputError, match="fit_below_steps = 1000, not 0"):
        train(0, resume=True)
