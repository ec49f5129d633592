import shutil
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

import snake_zoo

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.mark.parametrize(("name", "steps"), [("my_sarsa", 20_000), ("my_dqn", 25_000)])
def test_the_students_learners_learn(monkeypatch, name, steps):
    monkeypatch.syspath_prepend(EXAMPLES)
    run = snake_zoo.train(f"{name}:{name}", steps=steps, overrides={"evaluation.count": 1})
    assert run.score > 10  # random play eats 0.2
    assert len((EXAMPLES / f"{name}.py").read_text().splitlines()) < 70


def test_the_notebook_runs_in_a_real_kernel():
    shutil.copytree(EXAMPLES, ".", dirs_exist_ok=True)
    notebook = nbformat.read("compare.ipynb", as_version=4)
    (budget,) = (cell for cell in notebook.cells if cell.source.startswith("SEEDS ="))
    budget.source = "SEEDS, GAMES = 1, 5"
    small = 'steps=600, overrides={"evaluation.count": 1, "evaluation.episodes": 2}'
    for cell in notebook.cells:
        cell.source = cell.source.replace("minutes=MINUTES", small)
    NotebookClient(notebook, timeout=300).execute()

    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    pages = [each.data["text/html"] for each in outputs if "text/html" in each.get("data", {})]
    comparison, plots, replay, leaderboard = pages
    for name in ("my_sarsa", "my_dqn", "stock_sb3", "dqn-snake", "sb3-dqn-snake"):
        assert f"<td>{name}</td>" in comparison
    assert "failed" not in comparison
    assert "image/png" in comparison and "image/png" in plots and "image/gif" in replay
    assert "<td>solver</td>" in leaderboard
    assert Path("runs/lab/curves.pdf").exists()
