"""The peers for answering on a CPU: ONNX Runtime and OpenVINO, with bert-squad's windows.

Each gets one unpadded window at a time, and no attention mask.

ONNX Runtime has its own optimizer for transformers, which fuses LayerNorm and GELU but does not
recognise this export's attention. Its default is FP32. Its int8 is `quantize_dynamic` with a scale
for each row of weights, and 7 bits of them where 8 could saturate.

OpenVINO converts the model with fused attention. Its default is BF16 where the CPU has that. Its
int8 is NNCF's static one for transformers, calibrated on some of the questions that it is asked.
"""

import json
import os
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from batches import MAX_LENGTH, MAX_QUESTION_LENGTH, STRIDE
from transformers import AutoModelForQuestionAnswering, AutoTokenizer

# Both peers would send reports to their makers, from the moment that they are imported.
os.environ.update(OPENVINO_TELEMETRY_OPTOUT="1", ORT_DISABLE_TELEMETRY="1")
import nncf
import onnxruntime
import openvino
from onnxruntime.quantization import quantize_dynamic
from onnxruntime.transformers.optimizer import optimize_model

MAX_ANSWER_LENGTH = 30
CALIBRATION_QUESTIONS = 100
EXAMPLE = (torch.full((1, 9), 7), torch.zeros((1, 9), dtype=torch.long))

Question = dict[str, str]
Feed = dict[str, np.ndarray]  # "ids" and "types", each [1, tokens]
Engine = Callable[[Feed], np.ndarray]  # gives the logits, [2, tokens]


class Logits(torch.nn.Module):
    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, ids: torch.Tensor, types: torch.Tensor) -> torch.Tensor:
        typed = getattr(self.model.config, "type_vocab_size", 0) > 1
        result = self.model(input_ids=ids, **({"token_type_ids": types} if typed else {}))
        return torch.cat([result.start_logits, result.end_logits])


def export_onnx(folder: Path, target: Path, int8: bool) -> Path:
    """Returns the ONNX file in `target`, which it makes unless an earlier run has."""
    plain, fused, rounded = (target / f"{name}.onnx" for name in ("plain", "fp32", "int8"))
    if not fused.exists():
        target.mkdir(parents=True, exist_ok=True)
        model = AutoModelForQuestionAnswering.from_pretrained(folder, attn_implementation="eager")
        torch.onnx.export(
            Logits(model).eval(),
            EXAMPLE,
            plain,
            input_names=["ids", "types"],
            dynamic_axes={"ids": {1: "tokens"}, "types": {1: "tokens"}},
            dynamo=False,
        )
        optimize_model(str(plain), "bert", opt_level=0).save_model_to_file(str(fused))
        plain.unlink()
    if int8 and not rounded.exists():
        floats = {"DefaultTensorType": 1}  # for the fused operators, whose types are not inferred
        cpu = Path("/proc/cpuinfo").read_text()
        saturates = "avx2" in cpu and "vnni" not in cpu
        settings = {"per_channel": True, "reduce_range": saturates, "extra_options": floats}
        quantize_dynamic(fused, rounded, ["MatMul"], **settings)
    return rounded if int8 else fused


def open_onnx_runtime(folder: Path, target: Path, precision: str, _: list[Question]) -> Engine:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = len(os.sched_getaffinity(0))
    session = onnxruntime.InferenceSession(
        export_onnx(folder, target, precision == "int8"), options
    )
    names = [one.name for one in session.get_inputs()]
    return lambda feed: session.run(None, {name: feed[name] for name in names})[0]


def export_openvino(folder: Path, target: Path, int8: bool, questions: list[Question]) -> Path:
    """Returns OpenVINO's file in `target`, which it makes unless an earlier run has."""
    plain, rounded = target / "fp32.xml", target / "int8.xml"
    if not plain.exists():
        model = Logits(AutoModelForQuestionAnswering.from_pretrained(folder)).eval()
        tokens = {1: torch.export.Dim.DYNAMIC}
        program = torch.export.export(model, EXAMPLE, dynamic_shapes=(tokens, tokens))
        converted = openvino.convert_model(program, input=[[1, -1], [1, -1]])
        openvino.save_model(converted, plain, compress_to_fp16=False)
    if int8 and not rounded.exists():
        tokenizer = AutoTokenizer.from_pretrained(folder)
        pairs = (
            tokenizer(one["question"], one["context"], truncation=True, max_length=MAX_LENGTH)
            for one in questions[:: max(len(questions) // CALIBRATION_QUESTIONS, 1)]
        )
        feeds = [feed_of(pair["input_ids"], pair.sequence_ids().index(1)) for pair in pairs]
        quantized = nncf.quantize(
            openvino.Core().read_model(plain),
            nncf.Dataset(feeds),
            model_type=nncf.ModelType.TRANSFORMER,
            subset_size=len(feeds),
        )
        openvino.save_model(quantized, rounded, compress_to_fp16=False)
    return rounded if int8 else plain


def open_openvino(folder: Path, target: Path, precision: str, questions: list[Question]) -> Engine:
    path = export_openvino(folder, target, precision == "int8", questions)
    settings = {"INFERENCE_PRECISION_HINT": "f32"} if precision == "fp32" else {}
    request = openvino.Core().compile_model(path, "CPU", settings).create_infer_request()
    return lambda feed: request.infer(feed)[0]


ENGINES = {"ONNX Runtime": open_onnx_runtime, "OpenVINO": open_openvino}


def feed_of(ids: list[int], first_segment: int) -> Feed:
    types = [0] * first_segment + [1] * (len(ids) - first_segment)
    return {"ids": np.array([ids]), "types": np.array([types])}


class Peer:
    def __init__(self, folder: Path, engine: Engine, may_decline: bool) -> None:
        self.engine = engine
        self.tokenizer = AutoTokenizer.from_pretrained(folder)
        self.may_decline = may_decline

    def answer(self, question: str, context: str) -> str:
        pair = self.tokenizer(question, context, return_offsets_mapping=True, verbose=False)
        ids, offsets, parts = pair["input_ids"], pair["offset_mapping"], pair.sequence_ids()
        asked, first = parts.count(0), parts.index(1)
        head = ids[: 1 + min(asked, MAX_QUESTION_LENGTH)] + ids[1 + asked : first]
        room, end = MAX_LENGTH - len(head) - 1, len(ids) - 1
        best, null, text = -np.inf, np.inf, ""
        for start in range(first, end, STRIDE):
            run = ids[start : min(start + room, end)]
            logits = self.engine(feed_of([*head, *run, ids[end]], len(head)))
            null = min(null, logits[:, 0].sum())
            score, left, right = best_span(*logits[:, len(head) : -1])
            if score > best:
                best, text = score, context[offsets[start + left][0] : offsets[start + right][1]]
            if start + room >= end:
                break
        return "" if self.may_decline and null > best else text

    def answer_file(self, questions: list[Question], predictions: Path) -> None:
        answers = {one["id"]: self.answer(one["question"], one["context"]) for one in questions}
        predictions.write_text(json.dumps(answers))


def best_span(starts: np.ndarray, ends: np.ndarray) -> tuple[float, int, int]:
    padded = np.concatenate([ends, np.full(MAX_ANSWER_LENGTH - 1, -np.inf)])
    scores = starts[:, None] + np.lib.stride_tricks.sliding_window_view(padded, MAX_ANSWER_LENGTH)
    first, extra = divmod(int(scores.argmax()), MAX_ANSWER_LENGTH)
    return float(scores[first, extra]), first, first + extra
