"""What `train` returns: the run folder's path, which also knows what the folder holds."""

import functools
import html
import shutil
from pathlib import Path
from typing import TYPE_CHECKING, Any

from snake_zoo.chance import chance_level
from snake_zoo.runs.loading import ZooAgent, load
from snake_zoo.runs.recipe import Recipe
from snake_zoo.runs.run_folder import METRICS, SPARE_METRICS, Metadata, Row, RunFolder

if TYPE_CHECKING:
    _Path = Path
else:
    _Path = type(Path())  # Path itself cannot be subclassed before Python 3.12


class Run(_Path):
    was_finished = False
    """True if it was resumed with nothing left to do."""

    @functools.cached_property
    def agent(self) -> ZooAgent:
        return load(Path(self))

    @functools.cached_property
    def recipe(self) -> Recipe:
        return RunFolder(self).read_recipe()

    @property
    def metadata(self) -> Metadata:
        return RunFolder(self).read_metadata()

    @property
    def metrics(self) -> list[Row]:
        return RunFolder(self).read_metrics()

    @functools.cached_property
    def kept_row(self) -> Row:
        """The evaluation of the weights that the run ended with."""
        step = self.metadata.weights_step
        return next(r for r in self.metrics[::-1] if r["steps"] == step and "eval_score" in r)

    @property
    def score(self) -> float:
        return self.kept_row["eval_score"]

    @functools.cached_property
    def exact(self) -> dict[str, float]:
        """The true score and the optimum, where they can be known."""
        task, has_agent = self.recipe.env, self.recipe.kind.code or "agent" in vars(self)
        return task.exact(self.agent) if has_agent and task.model() is not None else {}

    @functools.cached_property
    def remarks(self) -> list[str]:
        """What the user should know of the result."""
        task = self.recipe.env
        remarks = (task.verdict(self.exact) if self.exact else []) or self._against_chance()
        if RunFolder(self).has_spare_metrics():
            remarks.append(f"{METRICS} is open elsewhere, so the rows are in {SPARE_METRICS}.")
        return remarks

    def summary(self) -> str:
        metadata, name, row = self.metadata, self.recipe.env.score_name, self.kept_row
        figures = [f"{name} {self.score:#.4g}".removesuffix(".")]
        if self.exact:
            figures.append(f"of an optimum of {self.exact['optimum']:#.4g}".removesuffix("."))
        elif "eval_wins" in row:
            figures.append(f"with {row['eval_wins']:.0%} wins")
        if test_env := self.recipe.test_env:
            wins = (
                f" with {row['test_wins']:.0%} wins"
                if "test_wins" in row and not self.exact
                else ""
            )
            figures.append(f"({row['test_score']:.4g}{wins} on {test_env.title})")
        effort = f"{metadata.steps:,} steps in {metadata.seconds:.1f} s; {' '.join(figures)}."
        if self.was_finished:
            return f"This run is finished already, so nothing was trained. It took {effort}"
        return f"Trained for {effort}"

    def to_json(self) -> dict[str, Any]:
        about = {"folder": str(self), "score": self.score} | self.exact
        ending = {"was_finished": self.was_finished, "remarks": self.remarks}
        return about | self.metadata.model_dump(mode="json") | ending

    def save(self, folder: str | Path) -> "Run":
        """Copy it to a new folder."""
        return Run(shutil.copytree(self, Path(folder).expanduser()))

    def _repr_html_(self) -> str | None:
        if not RunFolder(self).is_finished():  # a path that was derived from a run's
            return None
        lines = [self.summary(), *self.remarks, f"Saved in {self}."]
        return f"<p>{'<br>'.join(map(html.escape, lines))}</p>"

    def _against_chance(self) -> list[str]:
        task = self.recipe.env
        if (level := chance_level(task, self.score)) is None:
            return []
        return [
            f"This agent is no better than random play: {task.score_name} {self.score:.4g} against "
            f"{level:.4g}. Try a larger budget or other settings, and plot its curves."
        ]
