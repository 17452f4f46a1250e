import pytest
import torch

from tfdbench.imputers.contract_suite import fit_test_imputer, make_imputer, make_windows
from tfdbench.imputers.registry import load_imputer_type
from tfdbench.models.diffusion import samplers
from tfdbench.models.diffusion.layers import AxisEncoder, Dropout
from tfdbench.models.tfd.denoiser import Denoiser
from tfdbench.models.tfd.process import NoiseEstimate
from tfdbench.models.tfd.settings import TfdSettings
from tfdbench.training.batches import Batch, generate_batches


@pytest.fixture(autouse=True)
def seed_torch():
    torch.manual_seed(0)


@pytest.fixture
def batch():
    return next(generate_batches((make_windows(6) - 100) / 20, None, 6, 0, "cpu"))


def make_random_denoiser(**settings):
    """A new one would output 0 whatever it is given."""
    network = Denoiser(TfdSettings(**settings), 12, 3)
    for branch in (network.time_branch, network.frequency_branch):
        torch.nn.init.normal_(branch.write[-1].weight)
    return network


def test_paper_preset_has_the_papers_size():
    network = Denoiser(load_imputer_type("tfd-dft").configure("paper"), 48, 35)
    assert sum(weight.numel() for weight in network.parameters()) == pytest.approx(2.4e6, rel=0.02)


@pytest.mark.parametrize("axis", ["time", "variable"])
@pytest.mark.parametrize("training", [True, False])
def test_encoder_equals_torchs_transformer_layer(axis, training):
    ours = AxisEncoder(axis, channels=8, heads=2, hidden=16, dropout=0).train(training)
    reference = torch.nn.TransformerEncoderLayer(8, 2, 16, dropout=0, activation="gelu", batch_first=True)
    attention = reference.self_attn
    attention.in_proj_weight.data = torch.cat([ours.query.weight, ours.key.weight, ours.value.weight]).detach()
    attention.in_proj_bias.data = torch.cat([ours.query.bias, ours.key.bias, ours.value.bias]).detach()
    attention.out_proj.load_state_dict(ours.merge.state_dict())
    reference.linear1.load_state_dict(ours.feed_forward[0].state_dict())
    reference.linear2.load_state_dict(ours.feed_forward[-1].state_dict())
    grid = torch.randn(4, 5, 3, 8)
    along = (lambda x: x.transpose(1, 2)) if axis == "time" else (lambda x: x)
    torch.testing.assert_close(ours(grid), along(reference(along(grid).flatten(0, 1)).view(along(grid).shape)))


def test_dropout_drops_its_fraction_and_keeps_the_mean():
    dropout, ones = Dropout(0.1), torch.ones(400_001)
    assert (dropout(ones) == 0).float().mean() == pytest.approx(0.1, abs=0.002)
    assert dropout(ones)[:-1].view(-1, 4).mean(dim=0).tolist() == pytest.approx([1] * 4, abs=0.005)
    assert torch.equal(dropout.eval()(ones), ones)


def test_loss_is_equation_14_over_the_targets(batch, monkeypatch):
    network, level, ones = (
        make_random_denoiser(average_split=False, omega=0.2),
        torch.tensor([20]),
        torch.ones(6, 12, 3),
    )
    scale = network.process.frequency_scale[20]
    monkeypatch.setattr(network.process, "diffuse", lambda clean, level: (clean, 1 * ones, 2 * ones))
    elsewhere = 99 * (1 - batch.targets)
    monkeypatch.setattr(network, "forward", lambda *_: NoiseEstimate(4 * ones + elsewhere, 7 * ones / scale))
    assert network.loss(batch, level).item() == pytest.approx(3**2 + 5**2 + 0.2 * 8**2)


def test_frequency_branch_sends_no_gradient_to_the_time_branch(batch):
    network = make_random_denoiser()
    network(batch.values, batch.known, batch.visible, torch.tensor([20])).unit_frequency.sum().backward()
    assert all(weight.grad is None for weight in network.time_branch.parameters())
    assert network.frequency_branch.read[0].weight.grad.any()


def test_noise_at_visible_cells_is_ignored(batch):
    network, level = make_random_denoiser(), torch.tensor([20])
    first, second = (network(batch.values + c * batch.visible, batch.known, batch.visible, level) for c in (0, 9))
    torch.testing.assert_close(first, second)


@pytest.mark.parametrize("change", [{"lam": 0.2}, {"transform": "dwt"}, {"embedding": "de"}, {"embedding": "true-hp"}])
def test_each_ablation_setting_changes_the_loss(batch, change):
    losses = []
    for settings in ({}, change):
        torch.manual_seed(0)
        losses.append(make_random_denoiser(**settings).loss(batch, torch.tensor([20])))
    assert not torch.allclose(*losses)


def test_clean_estimate_removes_both_noises(batch, monkeypatch):
    imputer = fit_test_imputer(make_imputer("tfd-dct"), make_windows(8))
    process = imputer.network.process
    noisy, time_noise, frequency_noise = process.diffuse(batch.values, torch.tensor([20]))
    exact = NoiseEstimate(time_noise, frequency_noise / process.frequency_scale[20])
    monkeypatch.setattr(imputer.network, "forward", lambda *_: exact)
    torch.testing.assert_close(
        imputer.make_diffusion(batch.known, batch.visible).estimate_clean(noisy, 20), batch.values
    )


def test_micro_batches_give_the_full_batch_gradient(batch, monkeypatch):
    imputer = fit_test_imputer(make_imputer("tfd-dct"), make_windows(8))
    monkeypatch.setattr(torch, "randn_like", torch.sin)
    monkeypatch.setattr(imputer, "loss", lambda micro_batch: imputer.network.loss(micro_batch, torch.tensor([20])))
    gradients = []
    for size in (6, 1):
        monkeypatch.setattr(imputer, "get_micro_batch_size", lambda size=size: size)
        imputer.network.zero_grad()
        imputer.backward(batch)
        gradients.append(imputer.network.time_branch.read[0].weight.grad.clone())
    torch.testing.assert_close(*gradients)


def test_nothing_is_left_on_the_cpu_when_the_network_moves(batch):
    """The meta device stands in for a GPU: it takes the same code paths and refuses tensors from elsewhere."""
    network = make_random_denoiser(dropout=0.1).to("meta")
    moved = Batch(*(tensor.to("meta") for tensor in batch))
    network.loss(moved, torch.zeros(6, dtype=torch.long, device="meta")).backward()
    model = samplers.DiffusionModel(network.process.signal, network.process.noise, lambda x, level: x)
    assert samplers.sample_calibrated(model, 3, lambda: moved.values).is_meta
    assert network.variable_table.grad.is_meta
