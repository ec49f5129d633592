"""What is particular to Snake, to lakes and to any other env."""

from collections.abc import Mapping
from typing import Any

from snake_zoo.tasks.lakes import LakeTask
from snake_zoo.tasks.snake import SNAKE, SnakeTask, WrappedSnakeTask
from snake_zoo.tasks.task import Task, require_registered

__all__ = ["TASKS", "Task", "board_keywords", "task_for"]

# The first that covers an env is its task.
TASKS: tuple[type[Task], ...] = (SnakeTask, LakeTask, WrappedSnakeTask, Task)


def task_for(table: Mapping[str, Any] | Task | None = None) -> Task:
    """The task of an `[env]` table: a Gymnasium id, by default Snake's, and its keywords."""
    if isinstance(table, Task):
        return table
    keywords = {key: value for key, value in (table or {}).items() if value is not None}
    env_id = require_registered(keywords.pop("id", SNAKE))
    return next(task for task in TASKS if task.covers(env_id, keywords))(id=env_id, **keywords)


def board_keywords(table: Mapping[str, Any]) -> tuple[str, ...]:
    """The ways in which this `[env]` table could say which board is played."""
    tasks = (task for task in TASKS if task.board_keywords)
    return next((t.board_keywords for t in tasks if t.covers(table.get("id", SNAKE), table)), ())
