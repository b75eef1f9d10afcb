#!/usr/bin/env python3
"""Time one training step of BERT in PyTorch, from stock to tuned.

Every peer does the tutorial's step: FP16 with dynamic loss scaling, FP32 master weights, dropout
0.1, gradient clipping at 1.0, AdamW. Weights are random; window lengths are real SQuAD lengths,
drawn in shuffled order. Needs one CUDA GPU, torch and transformers.

  stock    transformers, padded to 384 tokens (the default of run_qa.py and of the tutorial)
  dynamic  transformers, padded to the longest window of each batch
  tuned    no padding, FlashAttention, torch.compile, the whole step in a CUDA graph
  fp8      `tuned` with the layers' GEMMs in FP8, and compiled casts that scale each tensor
  gemms    not a trainer: only the step's GEMMs, the part that no trainer can skip
  mlm      `tuned` as a masked language model, on full windows of 128 tokens. Its decoder is tied,
           filled up to a multiple of 64 words, and sees only the masked tokens
  mlm-sdpa `mlm` with whichever kernel scaled_dot_product_attention() prefers
"""

import argparse
import functools
import json
import random
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import nn
from torch_fp8 import fp8_linear

SHAPES = {"large": (24, 1024, 16), "base": (12, 768, 12)}  # layers, hidden, heads
VOCAB, MAX_LEN, DROPOUT, BUCKET = 30522, 384, 0.1, 128
PEERS = ["stock", "dynamic", "tuned", "fp8", "gemms", "mlm", "mlm-sdpa"]
FULL_WINDOW, TARGETS = 128, 19  # of which so many tokens are masked
LENGTHS = Path(__file__).with_name("window-lengths.json")
Result = dict[str, Any]
Step = Callable[[list[int]], None]
Update = Callable[[torch.Tensor], None]


def stock_update(model: nn.Module) -> Update:
    adam = torch.optim.AdamW(model.parameters(), lr=3e-5, fused=True)
    scaler = torch.amp.GradScaler(init_scale=1024.0)

    def update(loss: torch.Tensor) -> None:
        scaler.scale(loss).backward()
        scaler.unscale_(adam)
        count_step(nn.utils.clip_grad_norm_(model.parameters(), 1.0))
        scaler.step(adam)
        scaler.update()
        adam.zero_grad(set_to_none=True)

    return update


def folded_update(model: nn.Module) -> Update:
    """The same update, with unscaling and clipping folded into the optimizer's one kernel."""
    adam = torch.optim.AdamW(model.parameters(), lr=3e-5, fused=True, capturable=True)
    scale = torch.full((), 1024.0, device="cuda")
    clean_steps = torch.zeros((), dtype=torch.int32, device="cuda")

    def update(loss: torch.Tensor) -> None:
        (loss * scale).backward()
        norm = nn.utils.get_total_norm([weight.grad for weight in model.parameters()])
        count_step(norm)
        adam.grad_scale, adam.found_inf = torch.maximum(scale, norm), (~norm.isfinite()).float()
        adam.step()
        torch._amp_update_scale_(scale, clean_steps, adam.found_inf, 2.0, 0.5, 2000)
        adam.zero_grad(set_to_none=True)

    return update


@functools.cache
def step_counts() -> torch.Tensor:
    """Steps tried, and steps skipped for overflow. Skipping is faster, so both are reported."""
    return torch.zeros(2, device="cuda")


def count_step(gradient_norm: torch.Tensor) -> None:
    step_counts()[0].add_(1)
    step_counts()[1].add_(~gradient_norm.isfinite())


def transformers_step(layers: int, hidden: int, heads: int, pad_to: int | None) -> Step:
    from transformers import BertConfig, BertForQuestionAnswering

    config = BertConfig(
        num_hidden_layers=layers,
        hidden_size=hidden,
        num_attention_heads=heads,
        intermediate_size=4 * hidden,
        attn_implementation="sdpa",
    )
    with torch.device("cuda"):
        model = BertForQuestionAnswering(config).train()
    update = stock_update(model)

    def step(lengths: list[int]) -> None:
        width = pad_to or -(-max(lengths) // 8) * 8
        sizes = torch.tensor(lengths).pin_memory().cuda(non_blocking=True)
        ids = torch.randint(1000, VOCAB, (len(lengths), width), device="cuda")
        mask = torch.arange(width, device="cuda") < sizes[:, None]
        with torch.autocast("cuda", torch.float16):
            loss = model(ids, mask, start_positions=sizes // 2, end_positions=sizes // 2 + 1).loss
        update(loss)

    return step


class PackedLayer(nn.Module):
    longest = MAX_LEN

    def __init__(self, hidden: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.qkv, self.out = nn.Linear(hidden, 3 * hidden), nn.Linear(hidden, hidden)
        self.up, self.down = nn.Linear(hidden, 4 * hidden), nn.Linear(4 * hidden, hidden)
        self.norm1, self.norm2 = nn.LayerNorm(hidden), nn.LayerNorm(hidden)

    def attend(self, qkv: torch.Tensor, offsets: torch.Tensor) -> torch.Tensor:
        q, k, v = qkv.view(len(qkv), 3, self.heads, -1).unbind(1)
        mixed = torch.ops.aten._flash_attention_forward(
            q, k, v, offsets, offsets, self.longest, self.longest, DROPOUT, False, False
        )[0]
        return mixed.flatten(1)

    def forward(self, x: torch.Tensor, offsets: torch.Tensor) -> torch.Tensor:
        return after_attention(self, x, self.attend(self.qkv(x), offsets))


@torch.compile(dynamic=True)
def after_attention(layer: PackedLayer, x: torch.Tensor, mixed: torch.Tensor) -> torch.Tensor:
    x = layer.norm1(x + F.dropout(layer.out(mixed), DROPOUT)).half()
    return layer.norm2(x + F.dropout(layer.down(F.gelu(layer.up(x))), DROPOUT)).half()


class Fp8Layer(PackedLayer):
    def forward(self, x: torch.Tensor, offsets: torch.Tensor) -> torch.Tensor:
        return fp8_after_attention(self, x, self.attend(fp8_before_attention(self, x), offsets))


@torch.compile(dynamic=True)
def fp8_before_attention(layer: Fp8Layer, x: torch.Tensor) -> torch.Tensor:
    torch._check(x.shape[0] % BUCKET == 0)
    return fp8_linear(layer.qkv, x)


@torch.compile(dynamic=True)
def fp8_after_attention(layer: Fp8Layer, x: torch.Tensor, mixed: torch.Tensor) -> torch.Tensor:
    torch._check(x.shape[0] % BUCKET == 0)
    x = layer.norm1(x + F.dropout(fp8_linear(layer.out, mixed), DROPOUT)).half()
    branch = fp8_linear(layer.down, F.gelu(fp8_linear(layer.up, x)))
    return layer.norm2(x + F.dropout(branch, DROPOUT)).half()


class FullLayer(PackedLayer):
    longest = FULL_WINDOW


class SdpaLayer(PackedLayer):
    def attend(self, qkv: torch.Tensor, offsets: torch.Tensor) -> torch.Tensor:
        parts = qkv.view(len(offsets) - 1, FULL_WINDOW, 3, self.heads, -1).unbind(2)
        q, k, v = (part.transpose(1, 2) for part in parts)
        mixed = F.scaled_dot_product_attention(q, k, v, dropout_p=DROPOUT)
        return mixed.transpose(1, 2).reshape(len(qkv), -1)


class PackedBert(nn.Module):
    def __init__(self, layers: int, hidden: int, heads: int, kind: type[PackedLayer]) -> None:
        super().__init__()
        self.words, self.positions = nn.Embedding(VOCAB, hidden), nn.Embedding(512, hidden)
        self.norm, self.head = nn.LayerNorm(hidden), nn.Linear(hidden, 2)
        self.layers = nn.ModuleList(kind(hidden, heads) for _ in range(layers))

    def encode(self, ids: torch.Tensor, offsets: torch.Tensor) -> torch.Tensor:
        token = torch.arange(len(ids), device=ids.device)
        position = token - offsets[torch.bucketize(token, offsets[1:], right=True)]
        x = F.dropout(self.norm(self.words(ids) + self.positions(position)), DROPOUT).half()
        for layer in self.layers:
            x = layer(x, offsets)
        return x

    def forward(self, ids: torch.Tensor, offsets: torch.Tensor) -> torch.Tensor:
        starts, sizes = offsets[:-2], offsets.diff()[:-1]  # the last sequence only fills the bucket
        x = self.encode(ids, offsets)
        column = torch.arange(MAX_LEN, device=ids.device)
        logits = self.head(x).float()[(starts[:, None] + column).clamp(max=len(ids) - 1)]
        logits = logits.masked_fill((column >= sizes[:, None])[..., None], -1e4)
        return F.cross_entropy(logits, torch.stack([sizes // 2, sizes // 2 + 1], 1).long())


class MaskedBert(PackedBert):
    def __init__(self, layers: int, hidden: int, heads: int, kind: type[PackedLayer]) -> None:
        super().__init__(layers, hidden, heads, kind)
        self.words = nn.Embedding(-(-VOCAB // 64) * 64, hidden)
        self.head, self.head_norm = nn.Linear(hidden, hidden), nn.LayerNorm(hidden)
        self.bias = nn.Parameter(torch.zeros(self.words.num_embeddings))
        for table in (self.words, self.positions):
            nn.init.normal_(table.weight, std=0.02)

    def forward(self, ids: torch.Tensor, offsets: torch.Tensor) -> torch.Tensor:
        """Masks cost it nothing: the targets lie at fixed places, and their words are random."""
        rows = (offsets[:-1, None] + 1 + 6 * torch.arange(TARGETS, device=ids.device)).flatten()
        x = self.encode(ids, offsets).index_select(0, rows)
        return masked_loss(self, x, torch.randint_like(rows, VOCAB))


@torch.compile
def masked_loss(model: MaskedBert, x: torch.Tensor, words: torch.Tensor) -> torch.Tensor:
    logits = F.linear(model.head_norm(F.gelu(model.head(x))), model.words.weight, model.bias)
    return F.cross_entropy(logits.float(), words)


def capture(work: Callable[[], None], pool: object = None) -> torch.cuda.CUDAGraph:
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        work()
        work()
    torch.cuda.current_stream().wait_stream(side)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, pool=pool):
        work()
    return graph


def tuned_step(layers: int, hidden: int, heads: int, batch: int, kind: type[PackedLayer]) -> Step:
    with torch.device("cuda"):
        model = PackedBert(layers, hidden, heads, kind).train()
        ids = torch.zeros(batch * MAX_LEN + BUCKET, dtype=torch.long)
        offsets = torch.zeros(batch + 2, dtype=torch.int32)
    update, pool = folded_update(model), torch.cuda.graph_pool_handle()
    graphs: dict[int, torch.cuda.CUDAGraph] = {}

    def step(lengths: list[int]) -> None:
        tokens = (sum(lengths) // BUCKET + 1) * BUCKET
        edges = torch.tensor([0, *lengths, tokens - sum(lengths)]).cumsum(0).int()
        offsets.copy_(edges.pin_memory(), non_blocking=True)
        ids.random_(1000, VOCAB)

        def work() -> None:
            with torch.autocast("cuda", torch.float16, cache_enabled=False):
                loss = model(ids[:tokens], offsets)
            update(loss)

        if tokens not in graphs:
            graphs[tokens] = capture(work, pool)
        graphs[tokens].replay()

    return step


def masked_step(layers: int, hidden: int, heads: int, batch: int, kind: type[PackedLayer]) -> Step:
    with torch.device("cuda"):
        model = MaskedBert(layers, hidden, heads, kind).train()
        ids = torch.randint(1000, VOCAB, (batch * FULL_WINDOW,))
        offsets = FULL_WINDOW * torch.arange(batch + 1, dtype=torch.int32)
    update = folded_update(model)

    def work() -> None:
        ids.random_(1000, VOCAB)
        with torch.autocast("cuda", torch.float16, cache_enabled=False):
            loss = model(ids, offsets)
        update(loss)

    graph = functools.cache(lambda: capture(work))
    return lambda _: graph().replay()


def gemms_step(layers: int, hidden: int, batch: int) -> Step:
    def noise(*shape: int) -> torch.Tensor:
        return torch.randn(shape, device="cuda", dtype=torch.float16)

    shapes = [(3 * hidden, hidden), (hidden, hidden), (4 * hidden, hidden), (hidden, 4 * hidden)]
    weights = [noise(*shape) * 0.02 for _ in range(layers) for shape in shapes]
    rows = {n * hidden: noise(batch * MAX_LEN, n * hidden) for n in (1, 3, 4)}
    graphs: dict[int, torch.cuda.CUDAGraph] = {}
    pool = torch.cuda.graph_pool_handle()

    def step(lengths: list[int]) -> None:
        tokens = -(-sum(lengths) // BUCKET) * BUCKET

        def work() -> None:
            for weight in weights:
                dy, x = (rows[n][:tokens] for n in weight.shape)
                _ = x @ weight.T, dy @ weight, dy.T @ x

        if tokens not in graphs:
            graphs[tokens] = capture(work, pool)
        graphs[tokens].replay()

    return step


def measure(peer: str, model: str, batch: int, steps: int, lengths: Path = LENGTHS) -> Result:
    histogram = {FULL_WINDOW: 1} if peer.startswith("mlm") else json.loads(lengths.read_text())
    draw, weights = random.Random(0).choices, list(histogram.values())
    batches = [draw([int(n) for n in histogram], weights, k=batch) for _ in range(steps)]
    layers, hidden, heads = SHAPES[model]
    step_counts().zero_()
    torch.cuda.reset_peak_memory_stats()
    step = {
        "stock": lambda: transformers_step(layers, hidden, heads, MAX_LEN),
        "dynamic": lambda: transformers_step(layers, hidden, heads, None),
        "tuned": lambda: tuned_step(layers, hidden, heads, batch, PackedLayer),
        "fp8": lambda: tuned_step(layers, hidden, heads, batch, Fp8Layer),
        "gemms": lambda: gemms_step(layers, hidden, batch),
        "mlm": lambda: masked_step(layers, hidden, heads, batch, FullLayer),
        "mlm-sdpa": lambda: masked_step(layers, hidden, heads, batch, SdpaLayer),
    }[peer]()

    rounds = []
    for _ in range(4):  # the first round compiles and captures
        start = time.perf_counter()
        for window_lengths in batches:
            step(window_lengths)
        torch.cuda.synchronize()
        rounds.append((time.perf_counter() - start) / steps)
    seconds = sorted(rounds[1:])[1]
    return {
        "peer": peer,
        "model": model,
        "batch": batch,
        "gpu": torch.cuda.get_device_name(),
        "ms_per_step": round(seconds * 1e3, 2),
        "windows_per_s": round(batch / seconds),
        "tokens_per_step": sum(map(sum, batches)) // steps,
        "steps_tried_and_skipped": step_counts().int().tolist(),
        "warm_up_s": round((rounds[0] - seconds) * steps, 1),
        "peak_gib": round(torch.cuda.max_memory_allocated() / 2**30, 1),
    }


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("peer", choices=PEERS)
    parser.add_argument("--model", choices=SHAPES, default="large")
    parser.add_argument("--batch", type=int, default=24)
    parser.add_argument("--steps", type=int, default=60)
    parser.add_argument("--lengths", type=Path, default=LENGTHS)
    print(json.dumps(measure(**vars(parser.parse_args()))))


if __name__ == "__main__":
    main()
