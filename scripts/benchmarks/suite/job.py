"""What the suite's programs share. Each takes the arguments INPUTS STEPS [EDIT].

INPUTS is `seen`, on which it is fitted, or `other`; a program may know more. EDIT stands for a
change to its code: `compile` for torch.compile, `quantise` for PyTorch's dynamic quantisation of
linear layers to 8 bits, or a port to `onnx`, `onnx-int8` or `openvino`.
"""

import json
import os
import sys
import time
from pathlib import Path

INPUTS, STEPS, EDIT = sys.argv[1], int(sys.argv[2]), "".join(sys.argv[3:])


def inputs(seen, other, **more):
    return {"seen": seen, "other": other, **more}[INPUTS]


def edited(model):
    import torch

    if EDIT == "compile":
        model.forward = torch.compile(model.forward)
    elif EDIT == "quantise":  # it takes only f32
        model = torch.ao.quantization.quantize_dynamic(model.float(), {torch.nn.Linear})
    elif EDIT:
        import ports

        model = ports.ported(model, EDIT)
    return model


def timed(step):
    """Print the time of all steps but the first, and return the last one's result."""
    result = step()
    start = time.perf_counter()
    for _ in range(STEPS):
        result = step()
    print("seconds", time.perf_counter() - start, flush=True)
    return result


def keep(tensor):
    """The benchmark compares all these numbers, where it names a file for them in ANSWER."""
    if path := os.environ.get("ANSWER"):
        Path(path).write_text(json.dumps(tensor.flatten().tolist()))
    return tensor
