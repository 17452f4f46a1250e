"""A backward pass as a CUDA graph. Launching its thousands of small kernels from Python takes longer than they run."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn

from tfdbench.training.batches import Batch

WARM_UP_PASSES = 2


class _Capture(NamedTuple):
    graph: torch.cuda.CUDAGraph
    batch: Batch  # the memory that the graph reads
    gradients: list[Tensor | None]  # and writes


class CudaGraphBackward:
    """Replays `backward` for a network whose gradients are unset. Each shape of batch is captured once."""

    def __init__(self, backward: Callable[[Batch], None], network: nn.Module) -> None:
        self._backward, self._network, self._weights = backward, network, list(network.parameters())
        self._captures: dict[torch.Size, _Capture] = {}

    def __call__(self, batch: Batch) -> None:
        shape = batch.values.shape
        if shape not in self._captures:
            self._captures[shape] = self._capture(Batch(*(tensor.clone() for tensor in batch)))
        capture = self._captures[shape]
        for graph_input, tensor in zip(capture.batch, batch, strict=True):
            graph_input.copy_(tensor)
        capture.graph.replay()
        for weight, gradient in zip(self._weights, capture.gradients, strict=True):
            weight.grad = gradient

    def _capture(self, batch: Batch) -> _Capture:
        # torch's notes on CUDA graphs ask for a few passes on a side stream first.
        stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            for _ in range(WARM_UP_PASSES):
                self._backward(batch)
                self._network.zero_grad()
        torch.cuda.current_stream().wait_stream(stream)
        with torch.cuda.graph(graph, stream=stream):
            self._backward(batch)
        return _Capture(graph, batch, [weight.grad for weight in self._weights])
