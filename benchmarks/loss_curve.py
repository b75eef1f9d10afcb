#!/usr/bin/env python3
"""Check that a pre-LN model's loss curve in bert-squad follows PyTorch's on real data.

Both train one small random Megatron-BERT on the same batches in the same order, without dropout.
Every curve is compared with PyTorch's in FP32. It has parted from that if it is further away than
the FP32 limits, and in 16 bits also more than twice as far as PyTorch's own curve in that
precision. With --task mlm it learns masked words of the contexts, with the LAMB of
configs/pretrain-lamb.json. Needs torch, transformers and tokenizers.
"""

import argparse
import json
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import fmean

import torch
from batches import Window, first_epoch, pack_windows, take_windows
from harness import ROOT, add_inputs, flags
from transformers import (
    MegatronBertConfig,
    MegatronBertForMaskedLM,
    MegatronBertForQuestionAnswering,
)

DTYPES = {"fp32": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}
MODELS = {"qa": MegatronBertForQuestionAnswering, "mlm": MegatronBertForMaskedLM}
RATES = {"qa": 1e-4, "mlm": 4e-3}
LAMB_RECIPE = ROOT / "configs/pretrain-lamb.json"
SEED, WARMUP_SHARE, DECAY = 1, 0.1, 0.01
FP16_SCALE = 1024  # Static: a dynamic scale would skip other steps in each program.
LARGEST_LIMIT, MEAN_LIMIT = 1e-2, 1e-3  # The loss falls by 1 or more.
BLOCK = 100

Curve = list[float]


class Lamb(torch.optim.Optimizer):
    """DeepSpeed's, without bias correction. A group shares one trust ratio, as a fused QKV does."""

    def __init__(self, model: torch.nn.Module) -> None:
        groups = dict[str, list[torch.Tensor]]()
        for name, weight in model.named_parameters():
            groups.setdefault(re.sub("query|key|value", "qkv", name), []).append(weight)
        recipe = json.loads(LAMB_RECIPE.read_text())["optimizer"]["params"]
        super().__init__([{"params": group} for group in groups.values()], recipe)

    def direction(self, weight: torch.Tensor) -> torch.Tensor:
        (beta1, beta2), state = self.defaults["betas"], self.state[weight]
        state["first"] = beta1 * state.get("first", 0) + (1 - beta1) * weight.grad
        state["second"] = beta2 * state.get("second", 0) + (1 - beta2) * weight.grad**2
        adam = state["first"] / (state["second"].sqrt() + self.defaults["eps"])
        return adam + DECAY * weight if weight.ndim > 1 else adam

    @torch.no_grad()
    def step(self) -> None:
        for group in self.param_groups:
            directions = [self.direction(weight) for weight in group["params"]]
            size, length = map(norm_of, (group["params"], directions))
            trust = (
                min(max(size / length, group["min_coeff"]), group["max_coeff"])
                if size and length
                else 1
            )
            for weight, direction in zip(group["params"], directions, strict=True):
                weight -= group["lr"] * trust * direction


def norm_of(tensors: list[torch.Tensor]) -> float:
    return float(torch.nn.utils.get_total_norm(tensors))


def save_random_model(folder: Path, vocab_file: Path, task: str) -> None:
    torch.manual_seed(SEED)
    config = MegatronBertConfig(
        vocab_size=len(vocab_file.read_bytes().splitlines()),
        num_hidden_layers=4,
        hidden_size=256,
        num_attention_heads=4,
        intermediate_size=1024,
        hidden_dropout_prob=0.0,
        attention_probs_dropout_prob=0.0,
    )
    MODELS[task](config).save_pretrained(folder)
    shutil.copy(vocab_file, folder / "vocab.txt")


def batch_loss(model: torch.nn.Module, batch: list[Window]) -> torch.Tensor:
    width = max(len(window.ids) for window in batch)
    ids = torch.tensor([w.ids + [0] * (width - len(w.ids)) for w in batch], device=model.device)
    layout = ids.new_tensor([(len(w.ids), w.second_segment, *w.answer) for w in batch])
    position = torch.arange(width, device=model.device)
    real, types = position < layout[:, :1], position >= layout[:, 1:2]
    if isinstance(model, MegatronBertForMaskedLM):
        targets = [(row, *target) for row, w in enumerate(batch) for target in w.targets.items()]
        rows, places, words = ids.new_tensor(targets).T
        logits = model.cls(model.bert(ids, attention_mask=real.long())[0][rows, places]).float()
        losses = torch.nn.functional.cross_entropy(logits, words, reduction="none")
        return (losses / rows.bincount()[rows]).sum() / len(batch)
    output = model(ids, attention_mask=real.long(), token_type_ids=types.long())
    # transformers' own loss would let padding into the softmax.
    logits = torch.stack([output.start_logits, output.end_logits], -1).float()
    logits = logits.masked_fill(~real[..., None], -torch.inf)
    return torch.nn.functional.cross_entropy(logits, layout[:, 2:])


def pytorch_curve(
    folder: Path, batches: list[list[Window]], task: str, device: str, precision: str
) -> Curve:
    model = MODELS[task].from_pretrained(folder).to(device).train()
    groups = [
        {"params": [p for p in model.parameters() if p.ndim > 1], "weight_decay": DECAY},
        {"params": [p for p in model.parameters() if p.ndim == 1], "weight_decay": 0},
    ]
    optimizer = Lamb(model) if task == "mlm" else torch.optim.AdamW(groups, fused=True)
    scaler = torch.amp.GradScaler(device, FP16_SCALE, enabled=precision == "fp16")
    steps, warmup = len(batches), round(WARMUP_SHARE * len(batches))
    losses = []
    for step, batch in enumerate(batches):
        share = step / warmup if step < warmup else (steps - step) / (steps - warmup)
        for group in optimizer.param_groups:
            group["lr"] = RATES[task] * share
        with torch.autocast(device, DTYPES[precision], enabled=precision != "fp32"):
            loss = batch_loss(model, batch)
        scaler.scale(loss).backward()
        scaler.unscale_(optimizer)
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        scaler.step(optimizer)
        scaler.update()
        optimizer.zero_grad()
        losses.append(loss.detach())
    return [float(loss) for loss in losses]


def our_curve(folder: Path, args: argparse.Namespace, precision: str) -> Curve:
    options = flags(
        model_file=folder / "model.safetensors",
        train_file=folder / "train.json",
        output_dir=folder / precision,
        gpus=args.gpus,
        precision=precision,
        global_batch_size=args.batch,
        num_train_epochs=1,
        learning_rate=RATES[args.task],
        warmup_proportion=WARMUP_SHARE,
        weight_decay=DECAY,
        seed=SEED,
    )
    if args.task == "mlm":
        options += flags(deepspeed_config=LAMB_RECIPE)
    if precision == "fp16":
        options += flags(loss_scale=FP16_SCALE)
    subprocess.run([args.program, "train", *options], check=True, stdout=sys.stderr)
    records = map(json.loads, (folder / precision / "log.jsonl").read_text().splitlines())
    return [float(record["loss"] or "nan") for record in records]


def distance(curve: Curve, reference: Curve) -> tuple[float, float]:
    """Returns the largest and the mean difference; a loss that is not a number spoils the mean."""
    differences = [abs(a - b) for a, b in zip(curve, reference, strict=True)]
    return max(differences), fmean(differences)


def print_table(curves: dict[str, Curve], reference: Curve) -> None:
    starts = range(0, len(reference), BLOCK)
    blocks = [f"Steps {start + 1}-{min(start + BLOCK, len(reference))}" for start in starts]
    print("| Mean loss", *blocks, "Largest difference", "Mean difference |", sep=" | ")
    print("|---" * (len(blocks) + 3) + "|")
    for name, curve in curves.items():
        means = [f"{fmean(curve[start : start + BLOCK]):.4f}" for start in starts]
        largest, mean = distance(curve, reference)
        print(f"| {name}", *means, f"{largest:.1e}", f"{mean:.1e} |", sep=" | ")


def follows(ours: Curve, theirs: Curve, reference: Curve) -> bool:
    largest, mean = distance(ours, reference)
    their_largest, their_mean = distance(theirs, reference)
    largest_limit = max(LARGEST_LIMIT, 2 * their_largest)
    mean_limit = max(MEAN_LIMIT, 2 * their_mean)
    return largest <= largest_limit and mean <= mean_limit


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add_inputs(parser)
    parser.add_argument("--task", choices=MODELS, default="qa")
    parser.add_argument("--gpus", type=int, default=1, help="0 for the CPU, in FP32")
    parser.add_argument("--precisions", nargs="+", choices=DTYPES, default=["fp32", "fp16"])
    parser.add_argument("--steps", type=int, default=500, help="a multiple of 10")
    parser.add_argument("--batch", type=int, default=24)
    args = parser.parse_args()
    if args.steps <= 0 or args.steps % 10:
        parser.error("--steps must be a multiple of 10, to make the warm-up a whole number")
    return args


def main() -> None:
    args = parse_arguments()
    device, precisions = ("cuda", args.precisions) if args.gpus else ("cpu", ["fp32"])
    source = (args.train_file, args.vocab_file, args.steps * args.batch)
    dataset, windows = pack_windows(*source, SEED) if args.task == "mlm" else take_windows(*source)
    batches = first_epoch(windows, args.batch, SEED)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        save_random_model(folder, args.vocab_file, args.task)
        (folder / "train.json").write_text(json.dumps(dataset))
        ours = {p: our_curve(folder, args, p) for p in precisions}
        needed = dict.fromkeys(["fp32", *precisions])
        theirs = {p: pytorch_curve(folder, batches, args.task, device, p) for p in needed}

    curves = {f"PyTorch {p}": curve for p, curve in theirs.items()}
    print_table(curves | {f"bert-squad {p}": curve for p, curve in ours.items()}, theirs["fp32"])
    parted = [p for p in precisions if not follows(ours[p], theirs[p], theirs["fp32"])]
    if parted:
        sys.exit(f"The curve parts from PyTorch's in {' and '.join(parted)}.")


if __name__ == "__main__":
    main()
