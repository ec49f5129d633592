"""The commands. Each imports what it needs when it runs, so that --help and list answer at once."""

import contextlib
import json
import re
import shlex
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import snake_zoo
from snake_zoo import catalog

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
LearningMinutes = Annotated[float | None, Option(help="Let each run learn for this long.")]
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
    from snake_zoo.runs.run_folder import MODEL
    from snake_zoo.viewing import progress

    overrides = _overrides(changes) | ({"agent.device": device} if device else {})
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
        _show(run, as_json)
        return
    print(run.summary())
    if not run.recipe.kind.code:
        model = f" and {MODEL}" if (run / MODEL).exists() else ""
        print(f"Its metrics{model} are in {run}.")
    elif run.was_finished:
        folder = shlex.quote(str(run.resolve()))
        print(f"To train it further: snake-zoo train {folder}/recipe.toml --from {folder}")
    else:
        print(f"Saved in {run}. Next: snake-zoo eval, watch or plot with that folder.")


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
    values: Annotated[
        bool, Option("--values", help="Show the action values in the recording too.")
    ] = False,
    seed: GameSeed = 0,
    speed: Speed = 16,
    episodes: Annotated[int | None, Option(min=1, help="Close after this many games.")] = None,
    changes: EnvChanges = None,
    trust: Trust = False,
    imports: Imports = None,
) -> None:
    """Watch an agent play, with its value for each action."""
    if record is not None and record.suffix.lower() != ".gif":
        raise typer.BadParameter(
            f"the name must end in .gif, unlike {record}", None, None, "--record"
        )
    game: dict[str, Any] = {"seed": seed, "env": _env(changes), "trust": trust}
    with _stoppable():
        if record is None:
            snake_zoo.watch(agent, speed=speed, episodes=episodes, **game)
        else:
            print(f"Wrote {snake_zoo.replay(agent, values=values, **game).save(record)}")


@app.command()
def play(
    size: Annotated[int | None, Option(help="The board's side, walls included.")] = None,
    level: Annotated[str | None, Option(help="donut, pillars, rooms or a file.")] = None,
    speed: Speed = 6,
    seed: Annotated[int | None, Option(min=0, help="The first game's seed.")] = None,
) -> None:
    """Play Snake yourself, with the arrow keys or WASD."""
    snake_zoo.play(size=size, level=level, speed=speed, seed=seed)


@app.command()
def compare(
    recipes: Annotated[
        list[str] | None,
        Argument(
            help="Recipes and module:function learners to train; agents to score as they are."
        ),
    ] = None,
    seeds: Annotated[
        int | None,
        Option(
            min=1, max=1000, help="Runs of each: 1, or 5 on the tour. 5 or more give intervals."
        ),
    ] = None,
    first_seed: Annotated[int, Option(min=0, max=900_000)] = 0,
    steps: Steps = None,
    minutes: LearningMinutes = None,
    changes: Changes = None,
    episodes: Episodes = 1000,
    target: Annotated[float | None, Option(help="Report the time to reach this score.")] = None,
    target_wins: Annotated[
        float | None, Option(help="Also the time to win this share of the games, such as 0.95.")
    ] = None,
    jobs: Jobs = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Train on a Dask cluster.")
    ] = None,
    out: Annotated[Path, Option(help="Finished runs in it are reused.")] = Path("runs/compare"),
    trust: Trust = False,
    imports: Imports = None,
    as_json: AsJson = False,
) -> None:
    """Train learners side by side and write a report. Without any, a tour of under 3 minutes."""
    with _stoppable("Stopped. The same command goes on from here."):
        comparison = snake_zoo.compare(
            recipes,
            seeds=seeds,
            first_seed=first_seed,
            steps=steps,
            minutes=minutes,
            overrides=_overrides(changes),
            episodes=episodes,
            target=target,
            target_wins=target_wins,
            jobs=jobs,
            scheduler=scheduler,
            out=out,
            trust=trust,
        )
    _show(comparison, as_json)
    if failed := len(comparison.failures):
        sys.exit(f"Error: {failed} of the runs failed; the same command tries them again")


@app.command()
def tune(
    recipe: RecipeName,
    trials: Annotated[int, Option(min=1, help="In all, earlier ones of this study included.")] = 20,
    steps: Steps = None,
    minutes: LearningMinutes = None,
    changes: Changes = None,
    episodes: Episodes = 300,
    out: Annotated[
        Path | None, Option(help="The study's folder; by default runs/tune-NAME.")
    ] = None,
    imports: Imports = None,
    as_json: AsJson = False,
) -> None:
    """Search for better settings, and write the best as a recipe."""
    with _stoppable():
        study = snake_zoo.tune(
            recipe,
            trials=trials,
            steps=steps,
            minutes=minutes,
            overrides=_overrides(changes),
            episodes=episodes,
            out=out,
        )
    _show(study, as_json)


@app.command()
def plot(
    agent: AgentName,
    out: Annotated[Path | None, Option(help="By default runs/plots-NAME.")] = None,
    imports: Imports = None,
) -> None:
    """Draw a run's curves, a DQN's losses and a lake policy; print a Q-table."""
    from snake_zoo.runs.training import file_name

    print(snake_zoo.plot(agent, out or Path("runs", f"plots-{file_name(Path(agent).name)}")))


@app.command()
def leaderboard(
    agents: Annotated[
        list[str] | None, Argument(help="By default every built-in agent that can play the env.")
    ] = None,
    episodes: Episodes = 1000,
    changes: EnvChanges = None,
    jobs: Jobs = None,
    trust: Trust = False,
    imports: Imports = None,
    as_json: AsJson = False,
) -> None:
    """Score agents on the same games, as Markdown tables."""
    with _stoppable():
        board = snake_zoo.leaderboard(
            agents, episodes=episodes, env=_env(changes), jobs=jobs, trust=trust
        )
    _show(board, as_json)
    if board.failures:
        sys.exit(f"Error: {len(board.failures)} of the agents failed")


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


def _overrides(changes: list[str] | None) -> dict[str, Any]:
    from snake_zoo.runs.recipe import parse_overrides

    return parse_overrides(changes or [])


def _show(result: Any, as_json: bool) -> None:
    print(json.dumps(result.to_json(), indent=2) if as_json else result)


@contextlib.contextmanager
def _stoppable(message: str = "Stopped.") -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt as interrupt:
        print(in_flags(str(interrupt)) or message, file=sys.stderr)
        raise typer.Exit(130) from None
