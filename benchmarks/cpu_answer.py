#!/usr/bin/env python3
"""Answer questions on the CPU beside ONNX Runtime and OpenVINO, and print a Markdown table.

`one` times single questions, from text to answer, and reads each stream's resident memory. The
sides take turns, on all the cores that this process may use. `file` times a whole file and scores
its answers. A ratio is the faster peer's time over ours.

On a machine that has other work, run `one --cpu_time` under `taskset -c 0`.
"""

import argparse
import hashlib
import json
import random
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from cpu_peers import ENGINES, Peer, Question
from harness import (
    ROOT,
    Stream,
    add_program,
    describe_cpu,
    flags,
    flat_questions,
    measure,
    print_table,
)

TURN = 10  # questions
PAUSE = 0.3  # seconds between turns, for the last side's threads to stop spinning
PRECISIONS = {"default": [], "fp32": ["--fp32"], "int8": ["--int8"]}  # with our flags

Side = tuple[Callable[[str, str], str], Callable[[], float]]  # what answers, and its clock


def predict_command(args: argparse.Namespace, precision: str) -> list[str]:
    options = flags(gpus=0, model_file=args.model / "model.safetensors")
    options += flags(null_score_diff_threshold=0) if args.may_decline else []
    return [args.program, "predict", *options, *PRECISIONS[precision]]


def open_peers(args: argparse.Namespace, precision: str, questions: list[Question]) -> list[Peer]:
    digest = hashlib.sha256()  # A model that is trained again needs new exports.
    for name in ("config.json", "model.safetensors"):
        digest.update((args.model / name).read_bytes())
    target = args.export_dir / digest.hexdigest()[:16]
    engines = [open_(args.model, target, precision, questions) for open_ in ENGINES.values()]
    return [Peer(args.model, engine, args.may_decline) for engine in engines]


def time_columns(unit: str) -> list[str]:
    return [*(f"{side}, {unit}" for side in ["bert-squad", *ENGINES]), "Ratio"]


def time_cells(times: list[float]) -> list[str]:
    return [*(f"{one:.1f}" for one in times), f"{min(times[1:]) / times[0]:.2f}"]


def time_in_turns(sides: list[Side], questions: list[Question]) -> list[float]:
    """Returns each side's median in milliseconds.

    A question is asked twice and the second counts, as OpenVINO compiles for each new length.
    """
    times: list[list[float]] = [[] for _ in sides]
    for first in range(0, len(questions), TURN):
        for (answer, clock), own in zip(sides, times, strict=True):
            time.sleep(PAUSE)
            for one in questions[first : first + TURN]:
                answer(one["question"], one["context"])
                began = clock()
                answer(one["question"], one["context"])
                own.append(clock() - began)
    return [1e3 * statistics.median(own) for own in times]


def one_at_a_time(args: argparse.Namespace, questions: list[Question]) -> None:
    rows = []
    for precision in args.precisions:
        peers = open_peers(args, precision, questions)
        stream = Stream(predict_command(args, precision))
        ours = stream.cpu_seconds if args.cpu_time else time.perf_counter
        theirs = time.process_time if args.cpu_time else time.perf_counter
        sides: list[Side] = [(stream.answer, ours), *((peer.answer, theirs) for peer in peers)]
        times = time_in_turns(sides, questions)
        memory = [f"{stream.mebibytes(field):.0f}" for field in ("VmRSS", "VmHWM")]
        stream.process.communicate()
        rows.append([precision, *time_cells(times), *memory])
    print_table(["", *time_columns("ms"), "Resident MiB", "Peak MiB"], rows)


def whole_file(args: argparse.Namespace, questions: list[Question], folder: Path) -> None:
    """Our time includes loading the model and writing the output folder. The peers' do not."""
    data, answers = folder / "questions.jsonl", folder / "predictions.json"
    data.write_text("".join(json.dumps(one) + "\n" for one in questions))
    rows = []
    for precision in args.precisions:
        peers = open_peers(args, precision, questions)
        began = time.perf_counter()
        files = flags(predict_file=data, output_dir=folder / precision)
        scores = [measure(*predict_command(args, precision), *files)["f1"]]
        times = [time.perf_counter() - began]
        for peer in peers:
            began = time.perf_counter()
            peer.answer_file(questions, answers)
            times.append(time.perf_counter() - began)
            scores.append(measure(args.program, "evaluate", data, answers)["f1"])
        rows.append([precision, *time_cells(times), ", ".join(f"{f1:.2f}" for f1 in scores)])
    print_table(["", *time_columns("s"), "F1 of each"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("mode", choices=["one", "file"])
    parser.add_argument("--model", type=Path, required=True, help="a fine-tuned model's folder")
    parser.add_argument("--predict_file", type=Path, required=True, help="a SQuAD dev set")
    parser.add_argument("--questions", type=int, help="a sample (default: 200, or the whole file)")
    parser.add_argument("--precisions", nargs="+", choices=PRECISIONS, default=list(PRECISIONS))
    parser.add_argument(
        "--export_dir", type=Path, default=ROOT / "build/exports", help="the peers'"
    )
    parser.add_argument("--cpu_time", action="store_true", help="for `one`, in place of the clock")
    add_program(parser)
    args = parser.parse_args()

    questions = flat_questions(args.predict_file)
    args.may_decline = any(one.get("is_impossible") for one in questions)
    count = args.questions or (200 if args.mode == "one" else len(questions))
    if count < len(questions):
        questions = random.Random(1).sample(questions, count)
    print(f"{args.model.name}, {len(questions)} questions, on {describe_cpu()}\n")
    if args.mode == "one":
        one_at_a_time(args, questions)
    else:
        with tempfile.TemporaryDirectory() as name:
            whole_file(args, questions, Path(name))


if __name__ == "__main__":
    main()
