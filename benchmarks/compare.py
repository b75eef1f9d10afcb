#!/usr/bin/env python3
"""Time bert-squad's training step beside PyTorch's on one GPU, and print a Markdown table.

The peers are described in torch_step.py. Options not listed here go to `bert-squad bench`.
"""

import argparse
import gc
import itertools
import json
import sys

import torch
import torch_step
from harness import ROOT, add_inputs, flags, measure, print_table


def our_milliseconds(args: argparse.Namespace, extra: list[str], model: str, batch: int) -> float:
    options = flags(
        gpus=1,
        model_config=ROOT / f"configs/bert-{model}.json",
        train_file=args.train_file,
        vocab_file=args.vocab_file,
        global_batch_size=batch,
        max_steps=args.steps,
    )
    if args.task == "mlm":
        options += flags(task="mlm", max_seq_length=torch_step.FULL_WINDOW)
    return float(measure(args.program, "bench", *options, *extra)["ms_per_step"])


def peer_milliseconds(peer: str, model: str, batch: int, steps: int) -> float:
    result = torch_step.measure(peer, model, batch, steps)
    print(json.dumps(result), file=sys.stderr)
    gc.collect()  # The next run needs the card's memory.
    torch.cuda.empty_cache()
    return float(result["ms_per_step"])


def table_row(args: argparse.Namespace, extra: list[str], model: str, batch: int) -> list[str]:
    ours = our_milliseconds(args, extra, model, batch)
    row = [f"BERT-{model}", str(batch), f"{ours:.2f}"]
    for peer in args.peers:
        theirs = peer_milliseconds(peer, model, batch, args.steps)
        row += [f"{theirs:.2f}", f"{theirs / ours:.2f}"]
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    add_inputs(parser)
    parser.add_argument("--models", nargs="+", choices=torch_step.SHAPES, default=["large", "base"])
    parser.add_argument("--batches", nargs="+", type=int, default=[24])
    parser.add_argument("--peers", nargs="*", choices=torch_step.PEERS)
    parser.add_argument("--task", choices=["qa", "mlm"], default="qa")
    parser.add_argument("--steps", type=int, default=60, help="in each timed round")
    args, extra = parser.parse_known_args()
    if args.peers is None:
        args.peers = ["mlm", "mlm-sdpa"] if args.task == "mlm" else ["tuned"]
    if any(peer.startswith("mlm") != (args.task == "mlm") for peer in args.peers):
        parser.error("the peers mlm and mlm-sdpa go with --task mlm, and the others without")

    header = ["Model", "Batch", "bert-squad, ms"]
    for peer in args.peers:
        header += [f"{peer}, ms", f"{peer} / bert-squad"]
    cases = itertools.product(args.models, args.batches)
    print_table(header, [table_row(args, extra, model, batch) for model, batch in cases])


if __name__ == "__main__":
    main()
