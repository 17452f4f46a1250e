"""Which cells are hidden, for each pattern. The windows cycle through `rates`."""

from collections.abc import Sequence
from itertools import cycle
from pkgutil import resolve_name
from typing import NamedTuple

import numpy as np

from tfdbench.arrays import Floats, Mask
from tfdbench.catalogue import PATTERNS
from tfdbench.errors import InputError
from tfdbench.gaps import rank_mixed_gaps

PROTOCOL_SEED = 1
SQUARE_SIDE = 6
SQUARE_LAYERS = 5  # times the area of the windows, which covers nearly all of it
MAX_COPIED_PATTERNS = 24  # overlaid on one window


class MaskRequest(NamedTuple):
    values: Floats  # [window, time, variable]
    rates: Sequence[float]
    native_gaps: Mask | None = None  # of the training windows
    stream: int = 0  # separates the test, training and validation masks

    def make_generator(self) -> np.random.RandomState:
        return np.random.RandomState([PROTOCOL_SEED, self.stream])


def make_mask(pattern: str, request: MaskRequest) -> Mask:
    return resolve_name(PATTERNS[pattern].mask_function)(request)


def hide_points(request: MaskRequest) -> Mask:
    """Hide a fraction of each window's observed cells. The random calls match CSDI's loader, bit for bit."""
    generator = np.random.RandomState(PROTOCOL_SEED)
    observed = ~np.isnan(request.values)
    hidden = np.zeros(observed.shape, dtype=bool)
    for window_observed, window_hidden, rate in zip(observed, hidden, cycle(request.rates)):
        cells = np.flatnonzero(window_observed)
        window_hidden.flat[generator.choice(cells, int(len(cells) * rate), replace=False)] = True
    return hidden


def hide_blocks(request: MaskRequest) -> Mask:
    return _hide_lowest_ranks(request, _rank_blocks(request, request.values.shape[2]))


def hide_blackouts(request: MaskRequest) -> Mask:
    return _hide_lowest_ranks(request, _rank_blocks(request, 1))


def hide_high_values(request: MaskRequest) -> Mask:
    """Hide a variable's highest value with e⁴ times the odds of its lowest."""
    shape = request.values.shape
    columns = request.values.reshape(-1, shape[2]).T
    percentiles = [np.searchsorted(np.sort(column), column) / (np.isfinite(column).sum() or 1) for column in columns]
    ranks = request.make_generator().logistic(size=shape) - 4 * np.stack(percentiles, axis=1).reshape(shape)
    return _hide_lowest_ranks(request, ranks)


def hide_copied_gaps(request: MaskRequest) -> Mask:
    if request.native_gaps is None:
        raise InputError("The pattern `copy` needs gaps to copy, and the training data has none.")
    generator = request.make_generator()
    window_count = len(request.values)
    ranks = np.full(request.values.shape, np.inf)
    for layer in reversed(range(MAX_COPIED_PATTERNS)):
        gaps = request.native_gaps[generator.randint(len(request.native_gaps), size=window_count)]
        ranks = np.where(gaps, layer + generator.random_sample((window_count, 1, 1)), ranks)
    return _hide_lowest_ranks(request, ranks)


def hide_mixed_gaps(request: MaskRequest) -> Mask:
    """Treat the windows as one series, so that a gap may be longer than a window."""
    window_count, length, variable_count = request.values.shape
    ranks = rank_mixed_gaps(variable_count, window_count * length, request.make_generator())
    return _hide_lowest_ranks(request, ranks.T.reshape(request.values.shape))


def hide_subsequences(request: MaskRequest) -> Mask:
    window_count, length, variable_count = shape = request.values.shape
    size = get_subsequence_length(length), 1
    return _hide_lowest_ranks(
        request, rank_rectangles(shape, size, window_count * variable_count, request.make_generator())
    )


def hide_squares(request: MaskRequest) -> Mask:
    _, length, variable_count = shape = request.values.shape
    size = min(SQUARE_SIDE, length), min(SQUARE_SIDE, variable_count)
    count = SQUARE_LAYERS * request.values.size // (size[0] * size[1])
    return _hide_lowest_ranks(request, rank_rectangles(shape, size, count, request.make_generator()))


def get_subsequence_length(window_length: int) -> int:
    return max(1, 3 * window_length // 4)


def rank_rectangles(
    shape: tuple[int, ...], size: tuple[int, int], count: int, generator: np.random.RandomState
) -> Floats:
    """Draw `count` rectangles of `size` steps by variables. Return the first that covers each cell, or infinity.

    Each pair of a window and a first variable is drawn once at most, unless there are too few pairs.
    """
    window_count, length, variable_count = shape
    position_count = variable_count - size[1] + 1
    pairs = generator.choice(window_count * position_count, count, replace=count > window_count * position_count)
    windows, variables = np.divmod(pairs, position_count)
    starts = generator.randint(length - size[0] + 1, size=count)
    ranks = np.full(shape, np.inf)
    for step, variable in np.ndindex(size):
        np.minimum.at(ranks, (windows, starts + step, variables + variable), np.arange(count, dtype=float))
    return ranks


def _rank_blocks(request: MaskRequest, column_count: int) -> Floats:
    """Divide time into blocks of one step to half a window, in each of `column_count` columns, and rank them."""
    generator = request.make_generator()
    window_count, length, _ = request.values.shape
    shape = (window_count, length, column_count)
    block_lengths = generator.randint(1, max(1, length // 2) + 1, size=shape)
    is_block_start = np.zeros((window_count, length + 1, column_count), dtype=bool)
    np.put_along_axis(is_block_start, block_lengths.cumsum(axis=1).clip(max=length), True, axis=1)
    ranks = np.take_along_axis(generator.random_sample(shape), is_block_start[:, :length].cumsum(axis=1), axis=1)
    return np.broadcast_to(ranks, request.values.shape)


def _hide_lowest_ranks(request: MaskRequest, ranks: Floats) -> Mask:
    """Hide observed cells in order of rank. A rate holds over its windows together, not within each."""
    observed = ~np.isnan(request.values)
    hidden = np.zeros_like(observed)
    for rate_index, rate in enumerate(request.rates):
        windows = slice(rate_index, None, len(request.rates))
        sorted_ranks = np.sort(ranks[windows][observed[windows]])
        if hidden_count := int(rate * len(sorted_ranks)):
            hidden[windows] = (ranks[windows] <= sorted_ranks[hidden_count - 1]) & np.isfinite(ranks[windows])
    return hidden & observed
