"""The statistical accuracy of `shares`, `compare`, `verified` and `prior="auto"` on real lists.

python -m benchmarks.shares [--split val|test] [--only PART ...] [--trials 200]

The constants of the methods are tuned on `val`; docs/shares.md reports `test`.
"""

import argparse
import warnings
from collections.abc import Callable, Iterable, Iterator
from functools import cache

import numpy as np
import pandas as pd

import elman
from benchmarks.people import read_people
from elman.analysis.shares.frames import compare_frame_groups, estimate_frame_shares
from elman.errors import InputWarning

LISTS = {
    "chess": ("chess", "name"),
    "politicians": ("politicians", "name"),
    "editors": ("editors", "name"),
    "chess, surnames": ("chess", "surname"),
}
CONCENTRATION = 0.2  # of the Dirichlet distribution of mixes: a few origins dominate a cohort
MIN_ORIGIN_ROWS = 100  # for an origin to be drawn into cohorts
LARGE_SHARE = 0.05
VERIFIED_COUNT = 300
Z_95 = 1.959964

MODEL = elman.load()
Cohort = tuple[pd.DataFrame, pd.Series]  # rows, and the true shares of their population


@cache
def read_list(title: str, split: str) -> pd.DataFrame:
    """Return the scored rows, with the columns `text`, `origin` and `predicted`."""
    source, column = LISTS[title]
    rows = read_people(source, split)
    rows = pd.DataFrame({"text": rows[column], "origin": rows.origin})
    rows["predicted"] = MODEL.predict(rows.text).label
    return rows.dropna().reset_index(drop=True)


def compute_proportions(labels: pd.Series) -> pd.Series:
    return labels.value_counts(normalize=True).reindex(MODEL.classes, fill_value=0)


def estimate_shares(rows: pd.DataFrame, **options: str) -> pd.DataFrame:
    return estimate_frame_shares(MODEL.scorer, rows, "text", **options).set_index("label")


def compare_groups(rows: pd.DataFrame) -> pd.DataFrame:
    return compare_frame_groups(MODEL.scorer, rows, "text", by="half").set_index("label")


def sample_by_shares(
    rows: pd.DataFrame, shares: pd.Series, size: int, rng: np.random.Generator
) -> pd.DataFrame:
    """Draw `size` rows with replacement, from a population with the origin proportions `shares`."""
    weights = (shares / rows.origin.value_counts())[rows.origin].to_numpy()
    return rows.iloc[rng.choice(len(rows), size, p=weights / weights.sum())]


def generate_cohorts(rows: pd.DataFrame, count: int, size: int) -> Iterator[Cohort]:
    rng, row_counts = np.random.default_rng(0), rows.origin.value_counts()
    origins = sorted(row_counts.index[row_counts >= MIN_ORIGIN_ROWS])
    for _ in range(count):
        shares = pd.Series(rng.dirichlet(np.full(len(origins), CONCENTRATION)), origins)
        shares = shares.reindex(MODEL.classes, fill_value=0)
        yield sample_by_shares(rows, shares, size, rng), shares


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def compute_coverage(intervals: pd.DataFrame) -> float:
    return intervals.truth.between(intervals.low, intervals.high).mean()


def report_cohorts(title: str, cohorts: Iterable[Cohort]) -> None:
    errors, parts = [], []
    for rows, population in cohorts:
        actual, result = compute_proportions(rows.origin), estimate_shares(rows)
        estimates = (result.share, compute_proportions(rows.predicted))
        errors.append([(estimate - actual).abs().sum() / 2 for estimate in estimates])
        parts.append(result.assign(truth=population).loc[actual.index[actual > 0]])
    (error, counting_error), present = np.mean(errors, axis=0), pd.concat(parts)
    large = present[present.truth >= LARGE_SHARE]
    print_row(
        title,
        f"{error:.2%}",
        f"{counting_error:.2%}",
        f"{error / counting_error:.2f}",
        f"{compute_coverage(present):.1%}",
        f"{compute_coverage(large):.1%}",
        f"{100 * (large.high - large.low).median():.1f}",
    )


def report_shares(split: str, trial_count: int) -> None:
    print_row("List", "Error", "Counting", "Ratio", "Covered", "Covered, from 5%", "Width")
    for title in LISTS:
        rows = read_list(title, split)
        report_cohorts(f"{title}, whole", [(rows, compute_proportions(rows.origin))])
    for size in (5_000, 200, 20):
        for title in LISTS if size == 5_000 else ["chess"]:
            cohorts = generate_cohorts(read_list(title, split), trial_count, size)
            report_cohorts(f"{title}, cohorts of {size:,}", cohorts)


def generate_null_splits(rows: pd.DataFrame, design: str, count: int) -> Iterator[pd.DataFrame]:
    """Yield 6,000 people, randomly assigned to two groups."""
    rng = np.random.default_rng(1)
    for _ in range(count):
        people = rows.iloc[rng.choice(len(rows), 6_000, replace=False)]
        people = people.assign(half=rng.random(len(people)) < (0.05 if "5%" in design else 0.5))
        if "repeat" in design:  # rows per person follow Lotka's law
            row_counts = np.minimum(rng.zipf(2, len(people)), 100)
            people = people.iloc[np.repeat(np.arange(len(people)), row_counts)]
        if "rows split" in design:
            people = people.assign(half=rng.random(len(people)) < 0.5)
        if "records" in design:  # the four authors of a record mostly share an origin
            people = people.sort_values("origin", kind="stable")
            records = people.groupby(np.arange(len(people)) // 4)
            people = records.agg({"text": "; ".join, "half": "first"})
        yield people


def report_compare(split: str, trial_count: int) -> None:
    print_row("List", "Random split", "Rejected", "Rejected, from 5%", "Any rejected, by Holm")
    designs = ["halves", "5% against 95%", "people repeat", "people repeat, rows split", "records"]
    for title, design in [*(("chess", d) for d in designs), *((t, "halves") for t in [*LISTS][1:])]:
        rows = read_list(title, split)
        results = list(map(compare_groups, generate_null_splits(rows, design, trial_count)))
        rates = (pd.concat(results).p_value < 0.05).groupby("label").mean()
        print_row(
            title,
            design,
            f"{rates.mean():.1%}",
            f"{rates[compute_proportions(rows.origin) >= LARGE_SHARE].mean():.1%}",
            f"{np.mean([result.p_adjusted.min() < 0.05 for result in results]):.1%}",
        )

    print_row("List", "6% to 9% found", "Weakest origin", "Covered", "Mean difference")
    for title in LISTS:
        rows, rng, results = read_list(title, split), np.random.default_rng(2), []
        base = compute_proportions(rows.origin)
        origins = base.nlargest(10).index
        for trial in range(trial_count):
            origin, groups = origins[trial % len(origins)], []
            for share in (0.06, 0.09):
                shares = base * (1 - share) / (1 - base[origin])
                shares[origin] = share
                groups.append(sample_by_shares(rows, shares, 3_000, rng).assign(half=share))
            results.append(compare_groups(pd.concat(groups)).loc[[origin]])
        tests = pd.concat(results).assign(truth=0.03)
        power = ((tests.p_value < 0.05) & (tests.difference > 0)).groupby("label").mean()
        print_row(
            title,
            f"{power.mean():.1%}",
            f"{power.idxmin()}, {power.min():.0%}",
            f"{compute_coverage(tests):.1%}",
            f"{100 * tests.difference.mean():.1f}",
        )


def report_verified(split: str, trial_count: int) -> None:
    print_row("List", "Covered, from 5%", "Width", "Width of the sample's own", "Ratio")
    for title in [*LISTS][:3]:
        rows, rng, parts = read_list(title, split), np.random.default_rng(3), []
        truth = compute_proportions(rows.origin)
        for _ in range(trial_count):
            people = rows.iloc[rng.choice(len(rows), 10_000, replace=False)].reset_index(drop=True)
            checked = people.origin[:VERIFIED_COUNT]
            own = compute_proportions(checked)
            own_width = 2 * Z_95 * np.sqrt(own * (1 - own) / VERIFIED_COUNT)
            result = estimate_shares(people.assign(checked=checked), verified="checked")
            parts.append(result.assign(truth=truth, own_width=own_width))
        large = pd.concat(parts).query(f"truth >= {LARGE_SHARE}")
        width, own_width = (large.high - large.low).mean(), large.own_width.mean()
        cells = (f"{100 * width:.1f}", f"{100 * own_width:.1f}", f"{width / own_width:.2f}")
        print_row(title, f"{compute_coverage(large):.1%}", *cells)


def report_auto_prior(split: str, _: int) -> None:
    print_row("List", "Top-1", "Gain, whole", "Gain, lists of 200", "Gain, lists of 20")
    for title in LISTS:
        rows = read_list(title, split).sample(frac=1, random_state=0)
        accuracy, gains = (rows.predicted == rows.origin).mean(), []
        for size in (len(rows), 200, 20):
            lists = rows.assign(list=np.arange(len(rows)) // size)
            result = MODEL.annotate(lists, "text", prior="auto", by="list", prefix="adapted")
            gains.append(f"{100 * ((result.adapted == rows.origin).mean() - accuracy):+.2f}")
        print_row(title, f"{accuracy:.1%}", *gains)


def report_sets(split: str, _: int) -> None:
    print_row("List", "Covered by 90% sets", "Mean size")
    for title in LISTS:
        rows = read_list(title, split)
        sets = MODEL.predict(rows.text, coverage=0.9).sets
        is_covered = [origin in labels for origin, labels in zip(rows.origin, sets, strict=True)]
        print_row(title, f"{np.mean(is_covered):.1%}", f"{np.mean(list(map(len, sets))):.1f}")


PARTS: dict[str, Callable[[str, int], None]] = {
    "shares": report_shares,
    "compare": report_compare,
    "verified": report_verified,
    "prior": report_auto_prior,
    "sets": report_sets,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--split", choices=["val", "test"], default="test")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--trials", type=int, default=200)
    options = parser.parse_args()
    warnings.simplefilter("ignore", InputWarning)
    for part in options.only:
        PARTS[part](options.split, options.trials)
        print()


if __name__ == "__main__":
    main()
