from itertools import product
from pathlib import Path

import numpy as np
import pytest
import scipy.stats

from tfdbench.records import write_record
from tfdbench.report.bootstrap import bootstrap_errors
from tfdbench.report.comparisons import make_comparisons
from tfdbench.report.paper_tables import make_ablation_tables
from tfdbench.report.score_tables import make_band_table, make_error_table, make_interval_table
from tfdbench.report.summary import make_summary_table

ERRORS = np.random.default_rng(0).gamma(2, size=300)


@pytest.fixture
def make_scored_record(make_record):
    def make(imputer, errors, **changes):
        sums = {"cells": [1] * len(errors), "absolute": errors.tolist(), "squared": (errors**2).tolist()}
        return make_record(imputer, errors.mean(), np.sqrt(np.mean(errors**2)), by_window=sums, **changes)

    return make


def test_interval_is_scipys(make_scored_record):
    expected = scipy.stats.bootstrap([ERRORS], np.mean, method="percentile", rng=0).confidence_interval
    assert bootstrap_errors([make_scored_record("lerp", ERRORS)])["mae"].get_interval() == pytest.approx(
        tuple(expected), abs=0.02
    )


def test_blocks_widen_the_interval_of_consecutive_windows(make_scored_record):
    runs = [make_scored_record("lerp", ERRORS[:20].repeat(15), rate=rate) for rate in (0.1, None)]
    independent, blocked = (np.diff(bootstrap_errors([run])["mae"].get_interval()) for run in runs)
    assert blocked > 2 * independent


def test_pairing_separates_a_small_consistent_difference_from_a_noisy_one(make_scored_record):
    records = [
        make_scored_record("mean", ERRORS),
        make_scored_record("lerp", ERRORS + 0.01),
        make_scored_record("saits", ERRORS[::-1] + 0.03),
    ]
    (comparison,) = make_comparisons(records)
    assert [row.cells[0].rank for row in make_error_table(comparison).rows] == [1, 2, 2]
    excess = [row.cells[1] for row in make_interval_table(comparison).rows]
    assert [excess[0].text, excess[1].text, excess[2].detail] == ["lowest", "0.010 to 0.010", " (tie)"]


def test_table_3_has_the_papers_order_and_marks_gaps_beyond_the_seeds(make_record):
    def make_tfd_record(mae, seed=0, **changed):
        settings = {"lam": 0.75, "transform": "dft", "embedding": "hp"} | changed
        return make_record("tfd-dft", mae, seed=seed, settings=settings, overrides=changed)

    records = [
        make_tfd_record(0.5, lam=0.0),
        make_tfd_record(0.31, embedding="de"),
        *(make_tfd_record(0.29 + 0.01 * seed, seed) for seed in range(3)),
    ]
    table, seeds = make_ablation_tables(*make_comparisons(records))
    assert [[row.label, *row.extra_labels] for row in table.rows] == [
        ["0.75", "DFT", "HP"],
        ["0.75", "DFT", "DE"],
        ["0", "DFT", "HP"],
    ]
    assert [row.cells[0].text + row.cells[0].detail for row in seeds.rows] == [
        "± 0.0100",
        "+0.0100",
        "+0.2000 (beyond)",
    ]


def test_bands_leave_out_the_mean_and_divide_by_the_signal(make_scored_record):
    spectrum = {"series": 300, "error": [99.0, 1, 1, 2, 2, 3, 3], "signal": [0.0, 10, 10, 10, 10, 2, 2]}
    (row,) = make_band_table(*make_comparisons([make_scored_record("lerp", ERRORS, by_frequency=spectrum)])).rows
    assert [cell.text for cell in row.cells] == ["0.100", "0.200", "1.500"]


def test_summary_has_mean_ranks_and_the_geometric_mean_skill(make_scored_record):
    factors = {"lerp": (1, 1), "saits": (0.25, 1.44), "brits": (0.5, 0.5)}
    records = [
        make_scored_record(imputer, factor * ERRORS, rate=rate)
        for imputer, pair in factors.items()
        for rate, factor in zip((0.1, 0.5), pair, strict=True)
    ]
    (comparison,) = make_comparisons([*records, make_scored_record("mean", ERRORS, rate=0.1)])
    rows = make_summary_table(comparison).rows
    assert [(row.label, row.cells[-2].text, row.cells[-1].text) for row in rows] == [
        ("BRITS", "1.5", "50.0"),
        ("SAITS", "2.0", "40.0"),
        ("Lerp", "2.5", "0.0"),
    ]
    assert rows[0].cells[-1].detail == " (50.0 to 50.0)"  # paired resamples cancel in a constant ratio


def test_report_selects_orders_and_labels(cli, make_scored_record):
    for imputer, rate in product(("mean", "lerp", "saits"), (0.1, 0.5)):
        record = make_scored_record(imputer, ERRORS, rate=rate)
        write_record("results" / record.get_relative_path(), record)
    Path("labels.toml").write_text('saits = "Ours & co"')
    command = "report --latex --no-figures --imputers saits lerp --rates 0.5 --metrics mae --labels labels.toml"
    assert cli(command).exit_code == 0
    table = Path("reports/error_quick.tex").read_text()
    assert table.index(r"Ours \& co") < table.index("Lerp")
    assert [text in table for text in ("Mean", "RMSE", r"10\%")] == [False] * 3
    assert "Did you mean 'saits'" in cli("report --imputers sats").stderr
