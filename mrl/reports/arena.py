"""The results of a battle or tournament, as a table and as a page."""

import collections
import pathlib
from collections.abc import Sequence

from mrl import arena
from mrl.reports import pages


def labels(names: Sequence[str]) -> list[str]:
    """Returns the names, with `#position` added to each that occurs more than once."""
    counts = collections.Counter(names)
    return [f"{name} #{n + 1}" if counts[name] > 1 else name for n, name in enumerate(names)]


def ranking(results: arena.Results) -> list[int]:
    """Returns the fighters' indices, from the highest rating to the lowest."""
    return sorted(range(len(results.fighters)), key=lambda index: -results.ratings[index].rating)


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3f}"


def _duration(seconds: float) -> str:
    for unit, size in (("s", 1), ("ms", 1e-3)):
        if seconds >= size:
            return f"{seconds / size:.1f} {unit}"
    return f"{seconds * 1e6:.1f} µs"


def rows(results: arena.Results, order: Sequence[int]) -> list[dict[str, str]]:
    """Returns the table of results: a row of texts for each fighter index in `order`."""
    names, table = labels([record.name for record in results.fighters]), []
    has_faults = any(each.faults > each.forfeits for each in results.fighters)
    for index in order:
        record, (mean, longest) = results.fighters[index], results.move_seconds[index]
        keys = ["wins", "draws", "losses"] * (record.win_rate_interval is not None) + ["forfeits"]
        keys += ["faults"] * has_faults + ["goals"] * (record.goals is not None)
        row = {"fighter": names[index]} | {key: f"{getattr(record, key):,}" for key in keys}
        if record.win_rate_interval:
            low, high = record.win_rate_interval
            row["win rate"] = f"{record.win_rate or 0:.1%} ({low:.1%} to {high:.1%})"
        row["mean reward"] = "" if record.mean_reward is None else _number(record.mean_reward)
        if interval := record.reward_interval:
            row["mean reward"] += f" ± {_number((interval[1] - interval[0]) / 2)}"
        row["move (longest)"] = f"{_duration(mean)} ({_duration(longest)})" if longest else ""
        table.append(row)
    return table


def rating_text(rating: arena.Rating) -> str:
    """Formats a rating with half the width of its 95% interval."""
    return f"{rating.rating:.0f} ± {(rating.high - rating.low) / 2:.0f}"


def verdict_text(verdict: arena.Verdict) -> str:
    """Returns the outcome of a comparison of two fighters, as sentences."""
    words = {
        "better": "The new fighter is better",
        "worse": "The new fighter is worse",
        "same": "The two are the same, within the margin",
        "undecided": "Undecided",
    }
    layout, unit = (
        ("{:+.1%}", "of the points") if verdict.by == "points" else ("{:+,.4g}", "in reward")
    )
    text = f"{words[verdict.verdict]}: {layout.format(verdict.difference)} {unit}"
    if verdict.low is not None:
        text += f" ({layout.format(verdict.low)} to {layout.format(verdict.high)})"
    text += f" after {verdict.games:,} games."
    if verdict.opening_moves:
        text += (
            f" The fighters repeat their games, so each began with {verdict.opening_moves} random "
            f"move{'s' * (verdict.opening_moves > 1)}."
        )
    return text


def summary(results: arena.Results) -> str:
    """Returns the line that counts the games, the steps and any repeated games."""
    text = f"{results.games:,} games, {results.steps:,} steps; intervals are of 95%."
    repeats = f" They leave out {results.repeats:,} games that only repeat others."
    return text + repeats * bool(results.repeats)


def page(
    title: str,
    results: arena.Results,
    games: Sequence[tuple[str, str]],
    limit: float | None = None,
    verdict: arena.Verdict | None = None,
) -> str:
    """Returns the HTML report of a battle, tournament or comparison.

    Args:
        title: The page's heading.
        results: The totals over all games.
        games: The link and the link's text for each replay.
        limit: The time limit of a move in seconds, if the game has one.
        verdict: The outcome, if the games were a comparison of two fighters.
    """
    order, names = ranking(results), labels([record.name for record in results.fighters])
    least, most = min(r.low for r in results.ratings), max(r.high for r in results.ratings)
    bars = []
    for index in order:
        rating = results.ratings[index]
        middle, low, high = (round(2 + 96 * (x - least) / (most - least or 1), 2) for x in rating)
        bars.append((names[index], rating_text(rating), low, middle, high))
    return pages.render(
        "arena.html",
        title=title,
        summary=summary(results),
        verdict=verdict and verdict_text(verdict),
        rows=rows(results, order),
        clocks=[
            {
                "fighter": names[index],
                "mean move": _duration(results.move_seconds[index][0]),
                "longest": _duration(longest),
                "limit": _duration(limit),
                "longest, of the limit": f"{longest / limit:.0%}",
            }
            for index in order
            if limit and (longest := results.move_seconds[index][1])
        ],
        troubles=[
            (f"{names[x.fighter]}: {x.status} at step {x.step}", x.game, x.message[-2000:])
            for x in results.incidents
            if x.message
        ]
        + [(f"{names[x.fighter]} lost by {x.margin:,g}", x.game, "") for x in results.worst_losses],
        links={pathlib.PurePath(link).stem: link for link, _ in games},
        bars=bars,
        names=[names[index] for index in order],
        cross=[[results.cross_table[row][column] for column in order] for row in order],
        games=games,
    )
