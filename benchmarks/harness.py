"""What the benchmarks share: their inputs, running a program, and printing a table."""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]


def executable(name: str) -> str:
    if not shutil.which(name):
        raise argparse.ArgumentTypeError(f"{name} is not an executable. Run scripts/build.sh")
    return name


def flat_questions(path: Path) -> list[dict[str, Any]]:
    """The questions of a file in SQuAD's layout, each with its context."""
    return [
        question | {"context": paragraph["context"]}
        for article in json.loads(path.read_bytes())["data"]
        for paragraph in article["paragraphs"]
        for question in paragraph["qas"]
    ]


def add_program(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--program", type=executable, default=str(ROOT / "build/bert-squad"))


def add_inputs(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--train_file", type=Path, required=True, help="SQuAD's train-v1.1.json")
    parser.add_argument("--vocab_file", type=Path, required=True, help="BERT's uncased vocab.txt")
    add_program(parser)


def flags(**options: object) -> list[str]:
    return [word for name, value in options.items() for word in (f"--{name}", str(value))]


def measure(*command: object) -> dict[str, Any]:
    """Runs a program whose last line is its result in JSON, and echoes that line to stderr."""
    words = [str(word) for word in command]
    done = subprocess.run(words, stdout=subprocess.PIPE, text=True)
    if done.returncode != 0:
        sys.exit(f"Exit status {done.returncode} from: {' '.join(words)}")
    line = done.stdout.splitlines()[-1]
    print(line, file=sys.stderr)
    return dict(json.loads(line))


class Stream:
    """A `predict --stream` that is asked one question at a time."""

    def __init__(self, command: list[str]) -> None:
        self.process = subprocess.Popen(
            [*command, "--stream"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )

    def answer(self, question: str, context: str) -> str:
        assert self.process.stdin and self.process.stdout
        request = json.dumps({"question": question, "context": context})
        print(request, file=self.process.stdin, flush=True)
        return str(json.loads(self.process.stdout.readline())["answer"])

    def cpu_seconds(self) -> float:
        time.sleep(0.002)  # The kernel's count is exact only once the stream waits again.
        tasks = Path(f"/proc/{self.process.pid}/task").glob("*/schedstat")
        return sum(int(task.read_text().split()[0]) for task in tasks) / 1e9

    def mebibytes(self, field: str) -> float:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.findall(rf"{field}:\s*(\d+)", status)[0]) / 1024


def describe_cpu() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    facts = {key.strip(): value.strip() for key, _, value in (x.partition(":") for x in lines)}
    keys = ["model name", "cpu family", "model", "CPU implementer", "CPU part"]
    names = ", ".join(f"{key} {facts[key]}" for key in keys if key in facts)
    return f"{len(os.sched_getaffinity(0))} cores of {names.removeprefix('model name ')}"


def print_table(header: list[str], rows: list[list[str]]) -> None:
    for row in [header, ["---"] * len(header), *rows]:
        print("|", " | ".join(row), "|")
