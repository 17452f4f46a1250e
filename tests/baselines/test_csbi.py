from copy import deepcopy

import pytest
import torch

from tfdbench.imputers.contract_suite import fit_test_imputer, make_imputer, make_windows
from tfdbench.training.batches import generate_batches
from tfdbench_baselines.csbi import bridge
from tfdbench_baselines.csbi.bridge import GROWTH, INTERVAL, STEPS, get_deviation
from tfdbench_baselines.csbi.policies import ForwardPolicy


@pytest.fixture(autouse=True)
def seed_torch():
    torch.manual_seed(0)


def draw_noise():
    return torch.randn(200, 20, 10)


def test_fresh_forward_policy_is_zero_and_its_steps_add_the_known_variance():
    assert not ForwardPolicy()(draw_noise()[:2], torch.tensor([0, 50])).any()
    *_, (_, _, end) = bridge.simulate_trajectory(0 * draw_noise(), lambda x, step: 0 * x, range(STEPS), draw_noise)
    assert end.var() == pytest.approx(441.3, rel=0.02)


def test_exact_policy_samples_unit_gaussian_data():
    drawn = bridge.sample(
        lambda x, step: -GROWTH * get_deviation(step) * x / (1 + get_deviation(step) ** 2), draw_noise
    )
    assert (drawn.mean().item(), drawn.var().item()) == pytest.approx((0, 1.003), abs=0.02)


def test_loss_is_least_at_the_known_slope():
    variance, other, step = 2.0, 0.3, torch.full((200,), 70)
    x = variance**0.5 * draw_noise()
    best = GROWTH * get_deviation(step)[0].item() / variance + other
    slope = torch.tensor(best, requires_grad=True)
    bridge.compute_divergence_loss(lambda x, step: -slope * x, x, step, other * x, torch.ones_like(x)).backward()
    curvature = INTERVAL * variance * x[0].numel()
    assert abs(slope.grad / curvature) < 0.03 * best  # the Newton step from here


def test_probe_averages_to_the_trace_over_the_mask():
    matrix, mask = torch.randn(3, 3, requires_grad=True), torch.tensor([1.0, 0, 1])
    x, step = torch.zeros(40000, 1, 3), torch.full((40000,), 70)
    loss = bridge.compute_divergence_loss(lambda x, step: x @ matrix, x, step, x, mask) / (
        INTERVAL * GROWTH * get_deviation(step)[0]
    )
    assert loss.item() == pytest.approx((matrix.diag() @ mask).item(), abs=0.06)
    loss.backward()
    torch.testing.assert_close(matrix.grad, mask.diag(), atol=0.05, rtol=0)


def test_phase_changes_only_its_own_policy():
    imputer = fit_test_imputer(make_imputer("csbi"), make_windows(8))
    batches = generate_batches(make_windows(8) / 100, None, 2, 0, "cpu")

    def find_changed_policies(phase):
        before = deepcopy(imputer.network.state_dict())
        phase(imputer.runtime)
        return {
            key.split(".")[0] for key, value in imputer.network.state_dict().items() if not value.equal(before[key])
        }

    assert find_changed_policies(imputer.train_forward_policy) == {"forward_policy"}
    assert find_changed_policies(lambda runtime: imputer.train_backward_policy(batches, runtime)) == {"backward_policy"}
    assert imputer.network.forward_policy(draw_noise()[:1], torch.tensor([50])).any()
