#!/usr/bin/env python3
"""Answer a dev set on one GPU beside tuned PyTorch, and print a Markdown table.

Our rate includes decoding. The peer's does not: it only runs the layers of a BERT of the same
shape, with random weights, over windows of the same lengths. It has FP16, no padding,
FlashAttention-2, torch.compile and a CUDA graph. Latency is that of `predict --stream`, from text
to answer, with one question at a time.
"""

import argparse
import json
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import torch
import torch.nn.functional as F
from batches import MAX_QUESTION_LENGTH, STRIDE
from harness import Stream, add_program, flags, flat_questions, print_table
from torch_step import MAX_LEN, PackedLayer, capture
from transformers import AutoConfig, AutoTokenizer

BATCH_TOKENS, BATCH_WINDOWS, ROUNDS, SINGLE_QUESTIONS = 16384, 160, 3, 500


def our_row(args: argparse.Namespace, precision: str, windows: int) -> list[str]:
    command = [args.program, "predict", precision]
    command += flags(gpus=1, model_file=args.model / "model.safetensors")
    command += flags(
        max_seq_length=MAX_LEN, doc_stride=STRIDE, max_query_length=MAX_QUESTION_LENGTH
    )
    with tempfile.TemporaryDirectory() as folder:
        files = flags(predict_file=args.predict_file, output_dir=folder)
        done = subprocess.run([*command, *files], capture_output=True, text=True)
    rates = re.findall(rf" {windows} windows in .*\((\d+) a second\)", done.stderr)
    if done.returncode != 0 or not rates:
        sys.exit(f"{done.stderr}\nbert-squad did not answer the peer's {windows} windows.")
    f1 = json.loads(done.stdout)["f1"]
    row = [f"bert-squad {precision}", rates[0], f"{f1:.2f}", f"{latency(command, args):.2f}"]
    print(*row, file=sys.stderr)  # in case the peer fails
    return row


def latency(command: list[str], args: argparse.Namespace) -> float:
    """The median, in milliseconds."""
    stream, times = Stream(command), []
    questions = flat_questions(args.predict_file)
    with stream.process:
        for one in questions[:: max(len(questions) // SINGLE_QUESTIONS, 1)]:
            start = time.perf_counter()
            stream.answer(one["question"], one["context"])
            times.append(1000 * (time.perf_counter() - start))
    return statistics.median(times)


def window_lengths(args: argparse.Namespace) -> list[int]:
    tokenizer = AutoTokenizer.from_pretrained(args.model)
    questions = flat_questions(args.predict_file)
    asked, contexts = (
        tokenizer(texts, add_special_tokens=False, verbose=False)["input_ids"]
        for texts in (
            [one["question"].strip() for one in questions],
            [one["context"] for one in questions],
        )
    )
    special, lengths = tokenizer.num_special_tokens_to_add(pair=True), []
    for question, context in zip(asked, contexts, strict=True):
        head = min(len(question), MAX_QUESTION_LENGTH) + special
        starts = range(0, max(head + len(context) - MAX_LEN, 0) + STRIDE, STRIDE)
        lengths += [min(head + len(context) - start, MAX_LEN) for start in starts]
    return lengths


def batch_offsets(lengths: list[int]) -> torch.Tensor:
    """Where each batch's windows start. Empty ones fill it up, so that one graph serves all."""
    batches = [[0]]
    for length in lengths:
        if batches[-1][-1] + length > BATCH_TOKENS or len(batches[-1]) > BATCH_WINDOWS:
            batches.append([0])
        batches[-1].append(batches[-1][-1] + length)
    filled = [edges + edges[-1:] * (BATCH_WINDOWS + 1 - len(edges)) for edges in batches]
    return torch.tensor(filled, dtype=torch.int32, device="cuda")


@torch.compile
def after_attention(layer: PackedLayer, x: torch.Tensor, mixed: torch.Tensor) -> torch.Tensor:
    x = layer.norm1(x + layer.out(mixed))
    return layer.norm2(x + layer.down(F.gelu(layer.up(x))))


@torch.no_grad()
def peer_row(model: Path, lengths: list[int]) -> list[str]:
    config = AutoConfig.from_pretrained(model)
    hidden, heads = config.hidden_size, config.num_attention_heads
    with torch.device("cuda"):
        layers = [PackedLayer(hidden, heads).half() for _ in range(config.num_hidden_layers)]
        embedded = torch.randn(BATCH_TOKENS, hidden).half()
    batches = batch_offsets(lengths)
    offsets = batches[0].clone()

    def forward() -> None:
        x = embedded
        for layer in layers:
            q, k, v = layer.qkv(x).view(BATCH_TOKENS, 3, heads, -1).unbind(1)
            mixed = torch.ops.aten._flash_attention_forward(
                q, k, v, offsets, offsets, MAX_LEN, MAX_LEN, 0.0, False, False
            )[0]
            x = after_attention(layer, x, mixed.flatten(1))

    graph, times = capture(forward), []
    for _ in range(ROUNDS):
        start = time.perf_counter()
        for batch in batches:
            offsets.copy_(batch)
            graph.replay()
        torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return ["PyTorch, tuned", f"{len(lengths) / statistics.median(times):.0f}", "", ""]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", type=Path, required=True, help="a fine-tuned model's folder")
    parser.add_argument("--predict_file", type=Path, required=True, help="SQuAD's dev-v1.1.json")
    add_program(parser)
    args = parser.parse_args()
    lengths = window_lengths(args)
    rows = [our_row(args, precision, len(lengths)) for precision in ("--fp16", "--fp8")]
    rows.append(peer_row(args.model, lengths))
    print_table(["Program", "Windows a second", "F1", "Latency, ms"], rows)


if __name__ == "__main__":
    main()
