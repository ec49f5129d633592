"""One sitting of a run: rounds of learning, with metrics, evaluations and checkpoints between."""

import bisect
import contextlib
import math
import signal
import threading
import time
from collections.abc import Callable, Iterator

import numpy as np

from snake_agents.agent import Player
from snake_agents.learning import Arrays, Diverged, Learner, prefixed, under
from snake_zoo.evaluation import CHECKPOINT_SEED, play
from snake_zoo.kinds import ready_to_play
from snake_zoo.runs.clock import Clock
from snake_zoo.runs.recipe import Recipe
from snake_zoo.runs.run_folder import Metadata, Row, RunFolder
from snake_zoo.tasks import Task

CHECKPOINT_SECONDS = 10.0
METRIC_ROWS = 200
EVALUATION_SHARE = 0.1  # the most of a wall-clock budget that evaluations take from learning
ROUNDING = 1e-9

# Called with the share of the budget that is spent and the newest row of metrics.
Listener = Callable[[float, Row], None]


class Session:
    def __init__(
        self, recipe: Recipe, folder: RunFolder, metadata: Metadata, learner: Learner, clock: Clock
    ) -> None:
        self.recipe, self.folder, self.metadata = recipe, folder, metadata
        self.learner, self.clock = learner, clock
        self.rows: list[Row] = []
        self.kept: Arrays = {}
        self.kept_score = -math.inf
        self._points = recipe.evaluation.points
        self._reached = 0.0  # the share of the budget at the last row
        self._evaluating_seconds = 0.0

    def train(self, listener: Listener | None) -> None:
        with self.stop_requests() as stop:
            self.begin()
            try:
                self._run_rounds(listener, stop)
            except Diverged as error:
                self._set_status("failed")
                raise Diverged(
                    f"training diverged: {error}. {self.folder.path} keeps the last good "
                    "checkpoint, if there was one; try a lower learning rate or smaller rewards"
                ) from None
            with self.clock.paused():
                self._write_results("finished")

    def begin(self) -> None:
        """Start the folder or take up its checkpoint, and start the clock."""
        values = None
        if checkpoint := self.folder.read_checkpoint():
            arrays, values = checkpoint
            self.learner.restore(under("learner", arrays), values["learner"])
            self.learner.tally.totals.update(values["tally"])
            self.kept, self.kept_score = under("kept", arrays), values["kept_score"]
            self.rows, self.metadata.weights_step = values["rows"], values["weights_step"]
            self._reached = values["progress"]
            self._evaluating_seconds = values.get("evaluating", 0.0)
        self._set_status("running")
        if not self.folder.holds_run():
            self.folder.write_recipe(self.recipe)
        self.clock.start(values)
        if self.recipe.start_from is not None and values is None:
            with self.clock.paused():
                self._record(evaluate=True)  # so that the run cannot end with worse weights

    def progress(self) -> float:
        return self.clock.budget.progress(self.learner.steps, self.learner.episodes)

    def player(self) -> Player:
        return ready_to_play(self.learner.agent(), self.recipe)

    def _run_rounds(self, listener: Listener | None, stop: threading.Event) -> None:
        next_checkpoint, progress = time.monotonic() + CHECKPOINT_SECONDS, self._reached
        while self._reached < 1:
            self.learner.learn(self.clock.budget, self._round_steps(progress))
            progress = self.progress()
            with self.clock.paused():
                due = self._points_passed(progress) > self._points_passed(self._reached)
                if due or _row_of(progress) > _row_of(self._reached) or progress >= 1:
                    self._record(progress >= 1 or (due and self._can_afford_evaluation(progress)))
                    self._reached = progress
                if listener:
                    listener(progress, (self.rows[-1] if self.rows else {}) | self._counts())
                if progress < 1 and (stop.is_set() or time.monotonic() >= next_checkpoint):
                    self.checkpoint()
                    next_checkpoint = time.monotonic() + CHECKPOINT_SECONDS
                    if stop.is_set():
                        self._set_status("interrupted")
                        raise KeyboardInterrupt(
                            f"Stopped at step {self.learner.steps:,}. Go on with `resume=True` "
                            f"and `out` {self.folder.path}"
                        )

    def _round_steps(self, progress: float) -> int:
        """A round ends by the next evaluation, so that all runs have theirs at the same points."""
        budget, learner = self.clock.budget, self.learner
        point = self._points[min(self._points_passed(progress), len(self._points) - 1)]
        steps = min(learner.round_steps, min(budget.steps, budget.episodes) / METRIC_ROWS)
        if math.isfinite(budget.steps):
            steps = min(steps, math.ceil((point - ROUNDING) * budget.steps) - learner.steps)
        elif math.isfinite(budget.seconds) and self.clock.learning > 0 and learner.steps:
            speed = learner.steps / self.clock.learning
            steps = min(steps, speed * (point - progress) * budget.seconds)
        return int(max(1, steps))

    def _points_passed(self, progress: float) -> int:
        return bisect.bisect_right(self._points, progress + ROUNDING)

    def _can_afford_evaluation(self, progress: float) -> bool:
        share_of_points = self._points_passed(progress) / len(self._points)
        allowance = EVALUATION_SHARE * self.clock.budget.seconds * share_of_points
        return not self.clock.is_wall or self._evaluating_seconds <= allowance

    def _counts(self) -> Row:
        steps, episodes = int(self.learner.steps), int(self.learner.episodes)
        return {"steps": steps, "episodes": episodes, "seconds": self.clock.seconds}

    def _record(self, evaluate: bool) -> None:
        row = self.learner.tally.take_means() | self._counts()
        if evaluate:
            before, weights, player = time.monotonic(), self._finite_weights(), self.player()
            row |= self._scores("eval", player, self.recipe.env)
            if (test_env := self.recipe.test_env) is not None:
                row |= self._scores("test", player, test_env)
            if self.recipe.evaluation.keep == "last" or row["eval_score"] >= self.kept_score:
                self.kept, self.kept_score = weights, row["eval_score"]
                self.metadata.weights_step = self.learner.steps
            self._evaluating_seconds += time.monotonic() - before
        self.rows.append(row)

    def _scores(self, prefix: str, player: Player, task: Task) -> Row:
        if (score := task.exact_score(player)) is not None:
            scores = {"score": score} | ({"wins": score} if task.score_name == "success" else {})
        else:
            games = play(player, task, self.recipe.evaluation.episodes, CHECKPOINT_SEED)
            scores = {"score": float(games.scores.mean()), "best": float(games.scores.max())}
            scores |= {"wins": float(games.won.mean())} if task.has_wins else {}
        return {f"{prefix}_{name}": value for name, value in scores.items()}

    def _finite_weights(self) -> Arrays:
        weights = self.learner.weights()
        if not all(np.isfinite(array).all() for array in weights.values()):
            raise Diverged(f"the weights are not finite at step {self.learner.steps:,}")
        return weights

    def checkpoint(self) -> None:
        self._finite_weights()
        arrays, learner_values = self.learner.snapshot()
        values = self.clock.values() | {
            "learner": learner_values,
            "tally": self.learner.tally.totals,
            "rows": self.rows,
            "kept_score": self.kept_score,
            "weights_step": self.metadata.weights_step,
            "progress": self._reached,
            "evaluating": self._evaluating_seconds,
        }
        self.folder.write_checkpoint(
            prefixed("learner", arrays) | prefixed("kept", self.kept), values
        )
        self._write_results("running")

    def _write_results(self, status: str) -> None:
        if weights := self.kept or self.learner.weights():
            self.folder.write_weights(weights)
        self.folder.write_metrics(self.rows or [self._counts()])
        times = {"start_up_seconds": self.clock.start_up, "learning_seconds": self.clock.learning}
        self.metadata = self.metadata.model_copy(update=self._counts() | times)
        self._set_status(status)

    def _set_status(self, status: str) -> None:
        self.folder.write_metadata(self.metadata.model_copy(update={"status": status}))

    @contextlib.contextmanager
    def stop_requests(self) -> Iterator[threading.Event]:
        """Turn Ctrl-C and SIGTERM into a flag, so that the run stops between two whole rounds."""
        stop = threading.Event()
        in_main_thread = threading.current_thread() is threading.main_thread()
        numbers = (signal.SIGINT, signal.SIGTERM) if in_main_thread else ()
        before = {number: signal.signal(number, lambda *_: stop.set()) for number in numbers}
        try:
            yield stop
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)


def _row_of(progress: float) -> int:
    return math.floor(progress * METRIC_ROWS + ROUNDING)
