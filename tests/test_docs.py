import json
import re
import tomllib
from pathlib import Path

import pytest

from snake_agents.config import ChampionConfig, DQNConfig, NetworkConfig, TabularConfig
from snake_agents.sb3_ppo import PPOConfig
from snake_zoo.runs.recipe import read_recipe

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_the_python_snippets_run(page):
    code = "\n".join(blocks(page, "python"))
    exec(re.sub(r"\.learn\([\d_]+\)", ".learn(1)", code), {})  # one rollout is proof enough


def test_the_toml_snippets_make_a_recipe():
    pages = ("command-line.md", "comparing.md")
    text = "\n".join(block for name in pages for block in blocks(ROOT / "docs" / name, "toml"))
    Path("mine.toml").write_text(text)
    assert read_recipe("mine.toml").search.keys() == tomllib.loads(text)["search"].keys()


def test_the_paths_of_the_architecture_exist():
    text = (ROOT / "docs/architecture.md").read_text("utf-8")
    paths = re.findall(r"`((?:snake_env|agents|zoo|tests)/[^`]*)`", text)
    assert len(paths) > 15
    assert [path for path in paths if not (ROOT / path).exists()] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []


@pytest.mark.parametrize(
    ("config", "name", "headings"),
    [
        (DQNConfig, "agents", ["### Settings of both DQNs", "### Settings of ours alone"]),
        (NetworkConfig, "agents", ["### Networks"]),
        (PPOConfig, "agents", ["## The baselines"]),
        (TabularConfig, "tabular", ["# The tabular family"]),
        (ChampionConfig, "planners", ["## Champions"]),
    ],
)
def test_the_tables_of_settings_match_the_configs(config, name, headings):
    page = (ROOT / f"docs/{name}.md").read_text("utf-8")
    text = "".join(page.split(heading)[1].split("\n#")[0] for heading in headings)
    rows = dict(re.findall(r"^\| `([a-z_]+)` \| ?(.*?) \|", text, re.MULTILINE))
    defaults = config().model_dump(mode="json", exclude={"kind", "network"})
    assert rows.keys() - {"network"} == defaults.keys()
    for key, default in defaults.items():
        if isinstance(default, dict):
            assert rows[key].startswith(f"{default['start']:g}")
        else:
            assert (rows[key] if isinstance(default, str) else json.loads(rows[key])) == default
