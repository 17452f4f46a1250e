"""Each sampler against the exact denoiser for Gaussian data, with no training."""

import pytest
import torch

from tfdbench.models.diffusion import samplers
from tfdbench.models.diffusion.schedule import LEVELS
from tfdbench.models.tfd.process import HybridProcess, sample_as_published
from tfdbench.models.tfd.settings import TfdSettings

MEAN, SHAPE = 1.0, (4000, 4, 1)


def make_exact_model(process, deviation):
    def predict_noise(x, level):
        signal, variance = process.signal[level], process.noise[level] ** 2
        return (x - signal * MEAN) * variance / (signal**2 * deviation**2 + variance)

    return samplers.DiffusionModel(process.signal, process.noise, predict_noise)


@pytest.fixture
def draw_noise():
    generator = torch.Generator().manual_seed(0)
    return lambda: torch.randn(SHAPE, generator=generator)


@pytest.mark.parametrize("lam", [0, 0.25, 0.75, 1])
@pytest.mark.parametrize("deviation", [0.1, 0.3, 1])
def test_calibrated_draws_have_the_right_mean_and_spread(lam, deviation, draw_noise):
    model = make_exact_model(HybridProcess(lam, "dct", 4), deviation)
    draws = samplers.sample_calibrated(model, TfdSettings().sample_steps, draw_noise)
    assert draws.mean() == pytest.approx(MEAN, abs=0.04 * deviation)
    assert draws.std() == pytest.approx(deviation, rel=0.12)


def test_ancestral_draws_over_all_levels(draw_noise):
    draws = samplers.sample_ancestral(
        make_exact_model(HybridProcess(0.75, "dct", 4), 1), range(LEVELS)[::-1], draw_noise
    )
    assert (draws.mean(), draws.std()) == pytest.approx((MEAN, 1), abs=0.08)


@pytest.mark.parametrize("deviation", [0.1, 0.3])
def test_point_sampler_finds_the_mean(deviation):
    settings = TfdSettings()
    levels = samplers.space_levels(settings.point_start, settings.point_end, settings.point_steps)
    estimate = samplers.estimate_point(
        make_exact_model(HybridProcess(0.75, "dct", 4), deviation), levels, torch.zeros(SHAPE)
    )
    assert estimate.mean() == pytest.approx(MEAN, abs=0.03)


@pytest.mark.parametrize("lam", [0.25, 0.5, 0.75])
def test_papers_sampler_finds_the_mean_but_its_draws_collapse(lam, draw_noise):
    process, deviation = HybridProcess(lam, "dct", 4), 0.5
    model = make_exact_model(process, deviation)

    def predict_both(x, level):
        time_noise, frequency_noise = process.split_noise(model.predict_noise(x, level), level)
        return time_noise, frequency_noise / process.frequency_scale[level]

    draws = sample_as_published(process, predict_both, draw_noise)
    assert draws.mean() == pytest.approx(MEAN, abs=0.03)
    assert draws.std() < 0.08 * deviation
