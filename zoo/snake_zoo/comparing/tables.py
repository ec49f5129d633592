"""A comparison's numbers on one task as tables and notes, for the terminal and the page alike."""

import itertools
from collections.abc import Iterator

from snake_zoo.comparing import statistics
from snake_zoo.comparing.summary import Record, Section, repeats_one_run
from snake_zoo.viewing.documents import Note, Table
from snake_zoo.viewing.formats import MISSING, SCORE_FORMATS, Rows, figure, share

LONGEST_SETTING, ROWS_UNFOLDED = 60, 40


def tables(section: Section) -> Iterator[Table]:
    records = section.ranked
    trained = [record for record in records if record["seeds"]]
    found = {"Scores": [_scores(section, record) for record in records]}
    for record in records:
        if "test_task" in record:
            title = f"Scores on the evaluation boards: {record['test_task']}"
            found.setdefault(title, []).append(_test_scores(section, record))
    found["Chance that a run beats another's"] = _duels(section)
    found["Training"] = [_training(record) for record in trained]
    found["Time to reach"] = [_times(section, record) for record in trained]
    if statistics.counts_wins(section.task):
        found["How the games ended"] = _endings(records)
    return (
        Table(title, rows, folded=len(rows) > ROWS_UNFOLDED)
        for title, rows in found.items()
        if rows
    )


def notes(section: Section) -> Iterator[Note]:
    entries, trained = section.entries, section.trained
    recipes = [entry.recipe for entry in entries if entry.recipe]
    games = len(entries[0].trials[0].outcome.games.scores)
    said = [f"Each run played the same {games:,} games, greedily and without an action mask."]
    if masked := [entry.label for entry in entries if entry.trials[0].outcome.masked]:
        said = [f"Each run played the same {games:,} games greedily."]
        said.append(f"The env's action masks were shown to {', '.join(masked)}.")
    seeds = min((len(entry.trials) for entry in trained), default=0)
    if seeds >= statistics.MIN_SEEDS:
        said.append("Scores are interquartile means over seeds, with 95% intervals.")
    elif seeds:
        said.append(
            f"{seeds} seed{'s are' if seeds > 1 else ' is'} too few for a confidence interval over "
            f"seeds, which takes {statistics.MIN_SEEDS}."
        )
    if any(record["interval"] and not record["seeds"] for record in section.records):
        said.append("An agent that was not trained here has a 95% interval over its games.")
    if len(kept := {recipe.evaluation.keep for recipe in recipes}) == 1:
        said.append(f"Each run is scored by its {kept.pop()} policy.")
    elif kept:
        said.append("Recipes are scored by their best policy, and your own learners by their last.")
    if {recipe.clock for recipe in recipes} == {"learning"}:
        said.append("Seconds count learning alone.")
    if len({recipe.budget for recipe in recipes}) > 1:
        said.append("Each recipe had its own budget; give steps or minutes to make them equal.")
    if any(entry.env.limits != section.task.limits for entry in entries):
        said.append("The agents played under different step limits, each its own.")
    yield Note(" ".join(said))
    yield from map(Note, _cautions(section))
    reused = {
        e.label: [t.seed for t in e.trials if t.seed is not None and t.reused] for e in trained
    }
    if names := [f"{label} ({_seeds(each)})" for label, each in reused.items() if each]:
        yield Note(f"Reused from an earlier comparison by the same code: {', '.join(names)}.")


def _cautions(section: Section) -> Iterator[str]:
    if test_envs := {e.test_env.title: e.test_env for e in section.entries if e.test_env}:
        in_shares = "the share eaten" if "share" in section.records[0] else "the score"
        yield f"The gap is {in_shares} on the evaluation boards, less that on the training boards."
        for test_env in test_envs.values():
            yield from test_env.seen_boards(section.task)
    if names := [entry.label for entry in section.trained if repeats_one_run(entry)]:
        yield (
            f"Every seed gave the same run, which counts once: {', '.join(names)}. A learner has "
            "to use the seed that it is given, and no other."
        )
    if names := section.no_better_than_chance:
        yield f"No better than random play: {', '.join(names)}."


def differing_settings(section: Section) -> Rows:
    settings = {entry.label: entry.recipe.settings() for entry in section.entries if entry.recipe}
    keys = sorted({key for table in settings.values() for key in table} - {"seed"})
    return [
        {"setting ": key}
        | {label: _brief(table.get(key, MISSING)) for label, table in settings.items()}
        for key in keys
        if len({str(table.get(key)) for table in settings.values()}) > 1
    ]


def _scores(section: Section, record: Record) -> dict[str, str]:
    name = section.task.score_name
    spec = SCORE_FORMATS[name]
    row = {"agent": record["agent"], "kind": record["method"]}
    if len({each["sees"] for each in section.records}) > 1:
        row["sees"] = record["sees"]
    score = figure(record["score"], spec, record["interval"])
    if section.optimum is not None:
        beside = {"sampled": record["sampled"], "optimum": section.optimum}
        row[f"exact {name}" if section.is_exact else name] = score
        return row | {key: figure(value, spec) for key, value in beside.items()}
    row[name] = score
    in_shares = section.task.draws_boards or any("gap" in each for each in section.records)
    if in_shares and "share" in record:
        row["share eaten"] = share(record["share"])
    wins = {"wins": share(record["win_rate"])} if statistics.counts_wins(section.task) else {}
    return row | wins


def _test_scores(section: Section, record: Record) -> dict[str, str]:
    name = section.task.score_name
    spec = SCORE_FORMATS[name]
    row = {
        "agent": record["agent"],
        name: figure(record["test_score"], spec, record["test_interval"]),
    }
    if "share" in record:
        row["share eaten"], spec = share(record["test_share"]), ".1%"
    row["gap"] = figure(record["gap"], spec, record["gap_interval"])
    wins = statistics.counts_wins(section.task)
    return row | ({"wins": share(record["test_win_rate"])} if wins else {})


def _duels(section: Section) -> Rows:
    """Of many, only those between neighbours in the ranking."""
    duels, columns = section.duels, {"": "probability"}
    if len(duels) > ROWS_UNFOLDED:
        ranking = [record["agent"] for record in section.ranked if record["seeds"]]
        pairs = {frozenset((duel["agent"], duel["against"])): duel for duel in duels}
        duels = [pairs[p] for p in map(frozenset, itertools.pairwise(ranking)) if p in pairs]
    if any("test_probability" in duel for duel in duels):
        columns["test_"] = "on the evaluation boards"
    return [
        {"agent": duel["agent"], "against": duel["against"]}
        | {
            head: figure(duel.get(f"{prefix}probability"), ".2f", duel.get(f"{prefix}interval"))
            for prefix, head in columns.items()
        }
        for duel in duels
    ]


def _training(record: Record) -> dict[str, str]:
    return {
        "agent": record["agent"],
        "seeds": str(record["seeds"]),
        "env steps": figure(record["steps"], ",.0f"),
        "seconds": _seconds(record["seconds"]),
        "steps/s": figure(record["steps_per_second"], ",.0f"),
    }


def _times(section: Section, record: Record) -> dict[str, str]:
    row = {"agent": record["agent"]}
    for key, text, *_ in section.targets:
        seconds, steps = record[f"seconds_to_{key}"], record[f"steps_to_{key}"]
        row[f"seconds to {text}"] = "not reached" if seconds is None else _seconds(seconds)
        row[f"steps to {text}"] = figure(steps, ",.0f")
        row[f"seeds at {text}"] = f"{record[f'seeds_to_{key}']} of {record['seeds']}"
    return row


def _endings(records: list[Record]) -> Rows:
    names = sorted({name for record in records for name in record["outcomes"]}, reverse=True)
    return [
        {"agent": record["agent"]}
        | {n: share(record["outcomes"].get(n, 0) / sum(record["outcomes"].values())) for n in names}
        for record in records
    ]


def _seconds(seconds: float) -> str:
    return f"{seconds:,.1f}" if seconds >= 1 else f"{seconds:.2g}"


def _seeds(seeds: list[int]) -> str:
    """Such as "seeds 0 to 2, 4"."""
    stretches = itertools.groupby(enumerate(seeds), lambda pair: pair[1] - pair[0])
    spans = [[seed for _, seed in stretch] for _, stretch in stretches]
    texts = [f"{span[0]} to {span[-1]}" if len(span) > 1 else str(span[0]) for span in spans]
    return f"seed{'s' * (len(seeds) > 1)} {', '.join(texts)}"


def _brief(value: object) -> str:
    text = str(value)
    return text if len(text) <= LONGEST_SETTING else f"{text[:LONGEST_SETTING]}..."
