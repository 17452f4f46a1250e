"""Which data trains, validates and tests: 70%, 10% and 20%."""

from typing import NamedTuple

import numpy as np

from tfdbench.arrays import Indices
from tfdbench.protocol.masks import PROTOCOL_SEED
from tfdbench.windows import Spans

MIN_SERIES_FOR_ID_SPLIT = 10


class Fold[Part](NamedTuple):
    train: Part
    validation: Part
    test: Part


def split_indices(count: int, fold: int) -> Fold[Indices]:
    """Split `count` independent items as CSDI does."""
    order = np.arange(count)
    np.random.RandomState(PROTOCOL_SEED).shuffle(order)
    test = slice(int(fold * 0.2 * count), int((fold + 1) * 0.2 * count))
    remaining = np.delete(order, test)
    np.random.RandomState(PROTOCOL_SEED).shuffle(remaining)
    train_count = int(0.7 * count)
    return Fold(remaining[:train_count], remaining[train_count:], order[test])


def split_series(spans: Spans, fold: int) -> Fold[Spans]:
    """Split many series by id, and few by time: fold 0 tests on the last fifth, and the tenth before validates."""
    if spans.size >= MIN_SERIES_FOR_ID_SPLIT:
        return Fold(*(spans.select(np.sort(indices)) for indices in split_indices(spans.size, fold)))

    def select_tenths(*ranges: tuple[int, int]) -> Spans:
        starts = np.concatenate([spans.starts + spans.lengths * start // 10 for start, _ in ranges])
        ends = np.concatenate([spans.starts + spans.lengths * end // 10 for _, end in ranges])
        return Spans(starts, ends).select(ends > starts)

    test_start = 8 - 2 * fold
    test = select_tenths((test_start, test_start + 2))
    if test_start == 0:
        return Fold(select_tenths((2, 9)), select_tenths((9, 10)), test)
    train = select_tenths((0, test_start - 1), (test_start + 2, 10))
    return Fold(train, select_tenths((test_start - 1, test_start)), test)
