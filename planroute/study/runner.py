"""A study: each condition on each task at each seed, as far as its folder does not hold that already."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from planroute.models.local import LocalModel
from planroute.state.errors import SetupError
from planroute.state.router import Router
from planroute.study.benchmark import Benchmark
from planroute.study.cast import Cast, Model
from planroute.study.conditions import CONTROLS, DEFAULT_CONDITIONS, ROUTED, Budgets, checked_conditions
from planroute.study.environments import load_benchmark
from planroute.study.episode import Episode, Json, Lost, Played, Setup
from planroute.study.examples import mine_examples
from planroute.study.folder import Folder, opened
from planroute.study.progress import progress
from planroute.study.results import Results
from planroute.study.sampling import chosen_tasks
from planroute.study.settings import settings_of, unused_by
from planroute.study.workers import workers

# After this many outages in a row, the server is down for the rest too.
_MOST_OUTAGES = 20


class Study(list[Json]):
    """The rows of the episodes that were asked for."""

    missing: int = 0
    """How many of them have no row, after a crash or an outage. The next run tries them again."""


def run_study(
    env: str | PathLike[str] | Benchmark,
    out: str | PathLike[str],
    *,
    data: str | PathLike[str] | None = None,
    options: Mapping[str, Any] | None = None,
    conditions: Iterable[str] = DEFAULT_CONDITIONS,
    seeds: Iterable[int] = (7,),
    limit: int | None = None,
    tasks: Collection[str] | None = None,
    model: Model = "local",
    models: Mapping[str, Model] | None = None,
    model_settings: Mapping[str, Any] | None = None,
    judge: Model | None = None,
    router: Router | None = None,
    examples: Results | None = None,
    preset: str | None = None,
    budgets: Mapping[str, Any] | None = None,
    concurrency: int | None = None,
    scheduler: str | None = None,
    quiet: bool = False,
) -> Study:
    """Run a study into the folder `out`, or go on with the one that is there.

    Args:
        env: A benchmark's name, a Python file with your own tasks, or a `Benchmark`.
        data, options: For the benchmark: where its files are, and its own options.
        limit, tasks: At most this many tasks, across their types; or only those with these ids.
        models: Other models for some roles.
        model_settings: For the models given by name, such as `base_url`, `temperature` or `extra_body`.
        judge: Scores each episode's plan quality and adherence, at no cost to the episode.
        router: Ranks the modes in `routed`, `switch` and `retry`.
        examples: The results from which `few_shot` takes its examples. By default, this study's.
        preset: `"paper"`, for plans in plain words and the paper's budgets.
        budgets: Fields of `Limits`, `max_trajectory_calls` or `max_branches`. A folder with results keeps its own.
        scheduler: The address of a Dask scheduler, whose workers then run the episodes.
    """
    names = checked_conditions(conditions.split(",") if isinstance(conditions, str) else conditions)
    seeds = list(dict.fromkeys(seeds))
    _check_numbers(seeds, limit=limit, concurrency=concurrency)
    if isinstance(env, Benchmark) and (data or options):
        raise SetupError("data and options are for a benchmark given by name. Pass them to your Benchmark itself.")
    benchmark = env if isinstance(env, Benchmark) else load_benchmark(env, data, **(options or {}))
    if "reference" in names and not benchmark.has_reference:
        raise SetupError(f"{benchmark.name} has no reference solution. Leave that condition out.")
    if not isinstance(router, Router | None):
        raise SetupError(f"A router needs a method rank(text), which {router!r} lacks. load_router reads a file.")
    if router and not set(names) & set(ROUTED):
        raise SetupError(f"A router serves the conditions {', '.join(ROUTED)}, and none of them is asked for.")
    if examples is not None and "few_shot" not in names:
        raise SetupError("Examples serve the condition few_shot, and it is not asked for.")
    # Now, as few_shot runs last, and a wrong path would show only then.
    given_shots = None if examples is None else _mined(examples)
    cast = Cast(model, models or {}, judge, model_settings or {})
    setup = Setup(benchmark, cast, Budgets.of(preset, {**benchmark.limits, **(budgets or {})}), router)
    if not set(names) <= set(CONTROLS) and any(isinstance(each, LocalModel) for each in cast.built()):
        # The embedded model answers one request at a time, and the wait would count against each episode's time.
        concurrency = concurrency or (None if scheduler else 1)
    width = min(filter(None, (concurrency, benchmark.max_concurrency)), default=None)
    chosen = chosen_tasks(benchmark.tasks(), [tasks] if isinstance(tasks, str) else tasks, limit)
    # A condition at a time, so that a server's prefix cache keeps its prompts.
    asked = [Episode(task, seed, name) for seed in seeds for name in names for task in chosen]

    with opened(Path(out).expanduser()) as folder:
        unused = unused_by([condition for _, _, condition in folder.rows])
        if "budgets" not in unused:
            setup = replace(setup, budgets=setup.budgets.resumed(folder.budgets))
        folder.settle(settings_of(setup, names), unused)
        _check_texts(folder, asked)
        done = sum(episode.key in folder.rows for episode in asked)
        with workers(scheduler, width) as pool, progress(done, len(asked), shown=not quiet) as note:

            def run(setup: Setup, episodes: Iterable[Episode]) -> bool:
                return _record(pool.run(setup, (e for e in episodes if e.key not in folder.rows)), folder, note)

            if run(setup, (e for e in asked if e.condition != "few_shot")) and "few_shot" in names:
                # They are settings, so that more forced results do not change them midway.
                shots = given_shots or folder.settings.get("examples") or _mined(folder.rows.values())
                folder.settle({"examples": shots})
                asked = [e for e in asked if e.condition != "few_shot" or e.task.id not in shots]
                run(replace(setup, examples=[*shots.values()]), (e for e in asked if e.condition == "few_shot"))
        if type(benchmark).export is not Benchmark.export:
            benchmark.export(folder.path, folder.outputs())
    study = Study(folder.rows[episode.key] for episode in asked if episode.key in folder.rows)
    study.missing = len(asked) - len(study)
    return study


def _check_numbers(seeds: Sequence[int], **counts: int | None) -> None:
    if not seeds or any(type(seed) is not int or not 0 <= seed < 2**31 for seed in seeds):
        raise SetupError(f"seeds must be whole numbers from 0 to 2**31 - 1, not {seeds!r}.")
    for name, count in counts.items():
        if count is not None and not (type(count) is int and count > 0):
            raise SetupError(f"{name} must be a whole number above 0, not {count!r}.")


def _check_texts(folder: Folder, episodes: Iterable[Episode]) -> None:
    texts = {task: row["text"] for (task, _, _), row in folder.rows.items()}
    for task in (episode.task for episode in episodes):
        if texts.get(task.id, task.text) != task.text:
            raise SetupError(f"{folder.path} holds task {task.id!r} with another text. Use another folder.")


def _record(
    results: Iterator[tuple[Episode, Played | Lost]], folder: Folder, note: Callable[[Episode, Played | Lost], None]
) -> bool:
    """Whether the episodes ran to the last."""
    outages = 0
    for episode, result in results:
        folder.add(episode, result)
        note(episode, result)
        outages = outages + 1 if isinstance(result, Lost) and result.kind == "outage" else 0
        if outages == _MOST_OUTAGES:
            return False
    return True


def _mined(results: Results) -> Json:
    return {task: [text, mode] for task, text, mode in mine_examples(results)}
