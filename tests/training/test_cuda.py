import numpy as np
import pytest
import torch

from tfdbench.imputers.contract_suite import fit_test_imputer, make_imputer, make_windows
from tfdbench.training.batches import generate_batches
from tfdbench.training.cuda_graph import CudaGraphBackward

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


def test_cuda_graph_gives_eager_gradients():
    network = torch.nn.Sequential(torch.nn.Linear(3, 8), torch.nn.Tanh(), torch.nn.Linear(8, 3)).cuda()

    def backward(batch):
        ((network(batch.known) - batch.values) ** 2 * batch.targets).mean().backward()

    def gradient(method, batch):
        network.zero_grad()
        method(batch)
        return torch.cat([weight.grad.flatten() for weight in network.parameters()])

    replayed, batches = (
        CudaGraphBackward(backward, network),
        generate_batches(make_windows(10) / 100, None, 4, 0, "cuda"),
    )
    for _ in range(7):  # every third batch is a short one
        batch = next(batches)
        torch.testing.assert_close(gradient(replayed, batch), gradient(backward, batch))


def test_each_replay_draws_new_noise():
    network = torch.nn.Linear(3, 1).cuda()
    replayed = CudaGraphBackward(lambda batch: network(torch.randn_like(batch.values)).sum().backward(), network)
    batch, gradient_sums = next(generate_batches(make_windows(4), None, 4, 0, "cuda")), set()
    for _ in range(3):
        replayed(batch)
        gradient_sums.add(network.weight.grad.sum().item())
    assert len(gradient_sums) == 3


@pytest.mark.parametrize("name", ["tfd-dft", "lscd", "csbi-warmup"])
def test_training_step_does_not_synchronise(name):
    imputer = fit_test_imputer(make_imputer(name, "cuda"), make_windows(20))
    batches = generate_batches(make_windows(8), None, 4, 0, "cuda")
    torch.cuda.set_sync_debug_mode("error")
    try:
        imputer.backward(next(batches))
    finally:
        torch.cuda.set_sync_debug_mode("default")


@pytest.mark.parametrize("devices", [("cpu", "cuda"), ("cuda", "cpu")], ids="-to-".join)
@pytest.mark.parametrize("name", ["tfd-dft", "tfd-fast", "saits"])
def test_model_moves_between_devices(name, devices, tmp_path):
    trained = fit_test_imputer(make_imputer(name, devices[0], steps=30), make_windows(20))
    trained.save(tmp_path / "model")
    moved, windows = make_imputer(name, devices[1], steps=30), make_windows(5, seed=3)
    moved.load(tmp_path / "model")
    difference = np.abs(moved.impute(windows).point - trained.impute(windows).point)
    assert difference.max() < 0.05 * np.nanstd(windows)


@pytest.mark.parametrize("encoder", ["sparse", "dense"])
def test_either_encoder_of_tfd_fast_trains_in_bfloat16(encoder):
    imputer = fit_test_imputer(make_imputer("tfd-fast", "cuda", encoder=encoder, bfloat16=True), make_windows(20))
    windows = make_windows(5, seed=3)
    imputer.impute(windows).validate(windows)
    block_dtypes = set()
    mlp = imputer.network.encoder.blocks[0].mlp
    mlp.register_forward_hook(lambda module, inputs, output: block_dtypes.add(output.dtype))
    imputer.network.train()
    imputer.loss(next(generate_batches(windows / 100, None, 5, 0, "cuda")))
    assert block_dtypes == {torch.bfloat16}


def test_cpu_fit_preserves_the_cuda_generator():
    torch.cuda.manual_seed(123)
    fit_test_imputer(make_imputer("gaussian"), make_windows(8))
    assert torch.cuda.initial_seed() == 123
