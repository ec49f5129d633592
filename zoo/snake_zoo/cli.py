"""The commands. Each imports what it needs when it runs, so that --help and list answer at once."""

import contextlib
import json
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

import snake_zoo
from snake_zoo import catalog

if TYPE_CHECKING:
    from snake_zoo.runs.loading import ZooAgent

app = typer.Typer(
    help="Train, evaluate, watch and compare agents for Snake and FrozenLake.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

RecipeName = Annotated[str, Argument(help="A built-in recipe or a TOML file.")]
AgentName = Annotated[
    str, Argument(help="A built-in agent, a run folder, module:object, or a zip with --trust.")
]
Steps = Annotated[int | None, Option(min=1, help="Train for this many env steps.")]
Minutes = Annotated[float | None, Option(help="Train for this long, start-up included.")]
Changes = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Change a setting, as in agent.gamma=0.9."),
]
EnvChanges = Annotated[
    list[str] | None,
    Option("--set", metavar="env.KEY=VALUE", help="Change the env, as in env.size=12."),
]
Episodes = Annotated[int, Option(min=1, max=10_000_000, help="Games to play.")]
GameSeed = Annotated[int, Option(min=0, help="The first game's seed.")]
Jobs = Annotated[
    int | None, Option(min=1, help="Runs at once; by default and at most, what the cores hold.")
]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
Speed = Annotated[float, Option(min=0.5, max=1000, help="Steps per second.")]
Trust = Annotated[
    bool, Option("--trust", help="Allow a Stable-Baselines3 zip, which runs code when loaded.")
]


def _import(modules: list[str] | None) -> None:
    if modules:
        from snake_zoo.runs.loading import import_modules

        import_modules(modules)


Imports = Annotated[
    list[str] | None,
    Option("--import", metavar="MODULE", callback=_import, help="Register your own envs."),
]
# Messages name Python's keywords in backticks. These are the ones with another name here.
FLAGS = {"start_from": "--from", "overrides": "--set", "env": "--set env.KEY=VALUE"}


@app.command("list")
def list_(
    recipe: Annotated[
        str | None, Argument(help="Print this recipe as a file to start from.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show the built-in recipes and agents."""
    listed = catalog.contents(recipe)
    if isinstance(listed, str):
        print(listed, end="")
    else:
        _show(listed, as_json)


@app.command()
def train(
    context: typer.Context,
    recipe: Annotated[
        str,
        Argument(help="A built-in recipe, a TOML file, or your learner as module:function."),
    ],
    seed: Annotated[int | None, Option(min=0, help="By default the recipe's, or 0.")] = None,
    steps: Steps = None,
    minutes: Minutes = None,
    threads: Annotated[int | None, Option(min=1, help="PyTorch threads; by default 1.")] = None,
    device: Annotated[str | None, Option(help="cpu, cuda or mps; by default the fastest.")] = None,
    changes: Changes = None,
    out: Annotated[
        Path | None, Option(help="The run folder; by default a new one in runs/.")
    ] = None,
    resume: Annotated[bool, Option("--resume", help="Go on from the last checkpoint.")] = False,
    start_from: Annotated[
        str | None, Option("--from", metavar="AGENT", help="Begin with this agent's weights.")
    ] = None,
    imports: Imports = None,
    tensorboard: Annotated[
        Path | None, Option(metavar="DIR", help="Also log to TensorBoard.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Train a recipe into a run folder."""
    from snake_zoo.runs.recipe import parse_overrides
    from snake_zoo.viewing import progress

    overrides = parse_overrides(changes or []) | ({"agent.device": device} if device else {})
    with (
        _stoppable(),
        progress.showing_progress(recipe) as bar,
        progress.also_to_tensorboard(tensorboard, bar) as listener,
    ):
        run = snake_zoo.train(
            recipe,
            seed,
            out,
            steps=steps,
            minutes=minutes,
            threads=threads,
            overrides=overrides,
            resume=resume,
            start_from=start_from,
            listener=listener,
            started=context.obj,
        )
    if as_json:
        _print_json(run.to_json())
        return
    print(run.summary())
    if run.was_finished:
        print(f"To train it further, into a new folder, use --from {run.resolve()}")
    elif run.recipe.kind.code:
        print(f"Saved in {run}. Next: snake-zoo eval, watch or plot with that folder.")
    else:
        print(f"Its metrics are in {run}.")


@app.command("eval")
def eval_(
    agent: AgentName,
    episodes: Episodes = 1000,
    seed: GameSeed = 0,
    changes: EnvChanges = None,
    trust: Trust = False,
    imports: Imports = None,
    as_json: AsJson = False,
) -> None:
    """Score an agent: greedy play, with 95% intervals over its games."""
    with _stoppable():
        _show(snake_zoo.evaluate(agent, episodes, seed, env=_env(changes), trust=trust), as_json)


@app.command()
def watch(
    agent: AgentName,
    record: Annotated[
        Path | None, Option(metavar="FILE.gif", help="Save one game; needs no display.")
    ] = None,
    seed: GameSeed = 0,
    speed: Speed = 16,
    episodes: Annotated[int | None, Option(min=1, help="Close after this many games.")] = None,
    changes: EnvChanges = None,
) -> None:
    """Watch an agent play, with its value for each action."""
    from snake_env.errors import InputError

    if record is not None and record.suffix.lower() != ".gif":
        raise InputError(f"--record needs a file name that ends in .gif, not {record}")
    player = _agent(agent, changes)
    if record is None:
        from snake_zoo.viewing import windows

        windows.watch(player, speed, seed, episodes)
        return
    from snake_zoo.viewing.replays import record_gif

    _without_display()
    record.parent.mkdir(parents=True, exist_ok=True)
    record.write_bytes(record_gif(player, seed))
    print(f"Wrote {record}")


@app.command()
def play(
    size: Annotated[int | None, Option(help="The board's side, walls included.")] = None,
    level: Annotated[str | None, Option(help="donut, pillars, rooms or a file.")] = None,
    speed: Speed = 6,
    seed: Annotated[int | None, Option(min=0, help="The first game's seed.")] = None,
) -> None:
    """Play Snake yourself, with the arrow keys or WASD."""
    from snake_zoo.tasks import task_for
    from snake_zoo.viewing.windows import play_by_hand

    play_by_hand(task_for().updated(size=size, level=level), speed, seed)


@app.command()
def compare(
    recipes: Annotated[
        list[str] | None,
        Argument(
            help="Recipes to train; also scripted players, run folders and module:object agents."
        ),
    ] = None,
    seeds: Annotated[
        int, Option(min=1, max=1000, help="Runs of each recipe; 5 or more give intervals.")
    ] = 1,
    first_seed: Annotated[int, Option(min=0, max=900_000)] = 0,
    steps: Steps = None,
    minutes: Minutes = None,
    changes: Changes = None,
    episodes: Episodes = 1000,
    target: Annotated[float | None, Option(help="Report the time to reach this score.")] = None,
    jobs: Jobs = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Train on a Dask cluster.")
    ] = None,
    out: Annotated[Path, Option(help="Finished runs in it are reused.")] = Path("runs/compare"),
    as_json: AsJson = False,
) -> None:
    """Train recipes side by side and write a report. Without recipes, a two-minute tour."""
    from snake_env.errors import InputError
    from snake_zoo.comparing import comparison, report, summary
    from snake_zoo.runs.recipe import budget_overrides, parse_overrides
    from snake_zoo.viewing import formats

    entries = comparison.make_entries(
        recipes or [], budget_overrides(steps, minutes), parse_overrides(changes or [])
    )
    with _stoppable("Stopped. The same command goes on from here."):
        comparison.run_comparison(
            entries, range(first_seed, first_seed + seeds), episodes, out, jobs, scheduler
        )
    failures = [failure for entry in entries for failure in entry.failures]
    sections = summary.sections_of(entries, target)
    for section in [] if as_json else sections:
        print(formats.printable(f"\n{section.task}\n"))
        for title, rows in section.tables().items():
            formats.print_table(title, rows)
        print(*section.notes(), sep="\n")
    _without_display()
    files = report.write_report(sections, failures, out)
    if as_json:
        agents = [record for section in sections for record in section.records]
        duels = [duel for section in sections for duel in section.duels]
        _print_json(
            {"agents": agents, "duels": duels, "failures": failures, "files": list(map(str, files))}
        )
    else:
        print(f"\nOpen {files[0]}. Beside it: {', '.join(path.name for path in files[1:])}")
    if failures:
        raise InputError(f"{len(failures)} of the runs failed; the same command tries them again")


@app.command()
def tune(
    recipe: RecipeName,
    trials: Annotated[int, Option(min=1, help="In all, earlier ones of this study included.")] = 20,
    steps: Steps = None,
    minutes: Minutes = None,
    changes: Changes = None,
    episodes: Episodes = 300,
    out: Annotated[
        Path | None, Option(help="The study's folder; by default runs/tune-NAME.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Search for better settings, and write the best as a recipe."""
    from snake_zoo.comparing import tuning
    from snake_zoo.runs import training
    from snake_zoo.runs.recipe import budget_overrides, parse_overrides, read_recipe

    chosen = read_recipe(recipe, parse_overrides(changes or []) | budget_overrides(steps, minutes))
    with _stoppable():
        best = tuning.tune(
            chosen, trials, episodes, out or Path("runs", f"tune-{training.file_name(chosen.name)}")
        )
    if as_json:
        _print_json(best)
        return
    print(f"Best {chosen.env.score_name}: {best['score']:.4g} with {best['settings']}")
    print(f"Wrote {best['recipe']}. The best of many tries flatters: check it with compare.")


@app.command()
def plot(
    agent: AgentName, out: Annotated[Path | None, Option(help="By default runs/plots-NAME.")] = None
) -> None:
    """Draw a run's curves, a DQN's losses and a lake policy; print a Q-table."""
    from snake_zoo.runs import training
    from snake_zoo.viewing import formats, inspection

    player = _agent(agent, None)
    files = inspection.pictures(player)
    out = out or Path("runs", f"plots-{training.file_name(Path(agent).name)}")
    out.mkdir(parents=True, exist_ok=True)
    for name, data in files.items():
        (out / name).write_bytes(data)
    if rows := inspection.q_table(player):
        formats.print_table("Q-table", rows)
    print(f"Wrote {', '.join(files)} in {out}")


@app.command()
def leaderboard(
    agents: Annotated[list[str] | None, Argument(help="By default every built-in agent.")] = None,
    episodes: Episodes = 1000,
    jobs: Jobs = None,
    as_json: AsJson = False,
) -> None:
    """Score agents on the same games, as Markdown tables."""
    from snake_zoo.comparing.leaderboard import score_all, tables
    from snake_zoo.viewing import formats

    with _stoppable("Stopped."):
        tasks = score_all(agents or [*catalog.PRETRAINED, *catalog.SCRIPTED], episodes, jobs)
    if as_json:
        _print_json(tasks)
        return
    for task, rows in tables(tasks).items():
        print(formats.printable(f"### {task}\n\n{formats.markdown_table(rows)}"))


@app.command()
def export(
    agent: AgentName,
    file: Annotated[Path, Argument(help="A new .zip file.")],
    imports: Imports = None,
) -> None:
    """Save a Stable-Baselines3 agent as the zip that DQN.load or PPO.load opens."""
    print(f"Wrote {snake_zoo.export(agent, file)}")


def in_flags(message: str) -> str:
    """With the keywords that it names in backticks as this program's options."""
    keyword = re.compile(r"`([a-z_]+)(?:=True)?`")
    return keyword.sub(
        lambda found: FLAGS.get(found[1], f"--{found[1]}".replace("_", "-")), message
    )


def _env(changes: list[str] | None) -> dict[str, Any]:
    from snake_zoo.runs.recipe import parse_env

    return parse_env(changes or [])


def _agent(name: str, changes: list[str] | None) -> "ZooAgent":
    from snake_zoo.runs.loading import as_agent

    return as_agent(name, _env(changes))


def _show(result: Any, as_json: bool) -> None:
    print(json.dumps(result.to_json(), indent=2) if as_json else result)


@contextlib.contextmanager
def _stoppable(message: str = "Stopped.") -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt as interrupt:
        print(in_flags(str(interrupt)) or message, file=sys.stderr)
        raise typer.Exit(130) from None


def _without_display() -> None:
    """Gymnasium's own envs open the display even to draw off screen, and SDL may complain."""
    os.environ["SDL_VIDEODRIVER"] = "dummy"


def _print_json(value: Any) -> None:
    print(json.dumps(value, indent=2))
