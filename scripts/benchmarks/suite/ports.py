"""Stands in for a model that its user has ported to another runtime.

The first run exports the model into the folder that PORTS names, and later ones load that.
"""

import os
import types
from pathlib import Path

import torch

THREADS = len(os.sched_getaffinity(0))
INPUTS = "input_ids", "attention_mask"


class Positional(torch.nn.Module):
    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, input_ids, attention_mask):
        return self.model(input_ids=input_ids, attention_mask=attention_mask)[0]


def exported(model, is_int8):
    path = Path(os.environ["PORTS"], model.name_or_path.replace("/", "-") + ".onnx")
    if not path.exists():
        tokens = torch.tensor([[101, 7592, 2088, 102], [101, 7592, 102, 0]])
        torch.onnx.export(
            Positional(model).eval(),
            (tokens, (tokens > 0).long()),
            path,
            input_names=[*INPUTS],
            dynamic_axes={name: {0: "batch", 1: "tokens"} for name in INPUTS},
            dynamo=False,
        )
    if is_int8 and not path.with_suffix(".int8").exists():
        from onnxruntime.quantization import QuantType, quantize_dynamic

        quantize_dynamic(path, path.with_suffix(".int8"), weight_type=QuantType.QInt8)
    return str(path.with_suffix(".int8") if is_int8 else path)


def runner_of(model, runtime):
    path = exported(model, runtime == "onnx-int8")
    if runtime == "openvino":
        import openvino

        # Where the processor has bf16, it would otherwise round to that unasked.
        settings = {"INFERENCE_NUM_THREADS": THREADS, "INFERENCE_PRECISION_HINT": "f32"}
        return openvino.compile_model(path, "CPU", settings)
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = THREADS
    session = onnxruntime.InferenceSession(path, options)
    return lambda inputs: session.run(None, inputs)


def ported(model, runtime):
    run = runner_of(model, runtime)

    def call(**tokens):
        result = torch.from_numpy(run({name: tokens[name].numpy() for name in INPUTS})[0])
        return types.SimpleNamespace(logits=result, last_hidden_state=result)

    return call
