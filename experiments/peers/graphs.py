"""CUDA graphs, which spare PyTorch the launch of each of cuDNN's small kernels."""

from collections.abc import Callable

import torch

Step = Callable[..., torch.Tensor]


def graphed(step: Step) -> Step:
    """Captures `step` once for each shape of its arguments, and replays it. A result lasts until the next call."""
    graphs, pool, side = {}, torch.cuda.graph_pool_handle(), torch.cuda.Stream()

    def capture(inputs: list[torch.Tensor]) -> tuple:
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            step(*inputs)  # the libraries set themselves up, which cannot be captured
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, pool, side):
            return graph, inputs, step(*inputs)

    def replay(*tensors: torch.Tensor) -> torch.Tensor:
        shapes = tuple(tensor.shape for tensor in tensors)
        if shapes not in graphs:
            graphs[shapes] = capture([tensor.clone() for tensor in tensors])
        graph, inputs, result = graphs[shapes]
        for place, tensor in zip(inputs, tensors, strict=True):
            place.copy_(tensor)
        graph.replay()
        return result

    return replay
