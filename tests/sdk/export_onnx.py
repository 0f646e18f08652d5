"""Writes a GGUF of the Llama architecture as an ONNX decoder beside it, with Optimum's inputs and outputs.

usage: export_onnx.py MODEL.gguf [--half]

With --half, the cache and the logits are of 16 bits.
"""

import sys
from pathlib import Path

import gguf
import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

source = Path(sys.argv[1])
edge = TensorProto.FLOAT16 if "--half" in sys.argv else TensorProto.FLOAT
reader = gguf.GGUFReader(source)
weights = {tensor.name: gguf.dequantize(tensor.data, tensor.tensor_type) for tensor in reader.tensors}
nodes, constants = [], []


def setting(name):
    return reader.fields[f"llama.{name}"].contents()


heads, kv_heads, head = (setting(f"attention.{name}") for name in ("head_count", "head_count_kv", "key_length"))


def operand(value):
    if isinstance(value, str):
        return value
    array = np.asarray(value)
    array = array.astype(np.float32 if array.dtype.kind == "f" else np.int64)
    constants.append(numpy_helper.from_array(array, f"c{len(constants)}"))
    return constants[-1].name


def op(kind, *inputs, output=None, **attributes):
    nodes.append(helper.make_node(kind, [operand(each) for each in inputs], [output or f"n{len(nodes)}"], **attributes))
    return nodes[-1].output[0]


def norm(x, name):
    square = op("Add", op("ReduceMean", op("Mul", x, x), axes=[-1]), setting("attention.layer_norm_rms_epsilon"))
    return op("Mul", op("Div", x, op("Sqrt", square)), weights[f"{name}.weight"])


def linear(x, name):
    return op("MatMul", x, weights[f"{name}.weight"].T)


def split(x, count):
    return op("Transpose", op("Reshape", x, [1, -1, count, head]), perm=[0, 2, 1, 3])


positions = op("Reshape", "position_ids", [-1, 1])
frequencies = np.repeat(setting("rope.freq_base") ** (-np.arange(0, head, 2) / head), 2)
angles = op("Mul", op("Cast", positions, to=TensorProto.FLOAT), frequencies)
cos, sin = op("Cos", angles), op("Mul", op("Sin", angles), np.tile([-1.0, 1.0], head // 2))
# The mask is all ones, and covers the cached tokens too.
unseen = op("Where", op("Greater", op("CumSum", "attention_mask", 1, exclusive=1), positions), -1e30, 0.0)


def rotate(x):
    return op("Add", op("Mul", x, cos), op("Mul", op("Gather", x, np.arange(head) ^ 1, axis=3), sin))


inputs = [
    helper.make_tensor_value_info(name, TensorProto.INT64, ["batch", length])
    for name, length in [("input_ids", "new"), ("attention_mask", "all"), ("position_ids", "new")]
]
outputs = [helper.make_tensor_value_info("logits", edge, ["batch", "new", len(weights["token_embd.weight"])])]


def cached(x, name):
    inputs.append(helper.make_tensor_value_info(f"past_key_values.{name}", edge, ["batch", kv_heads, "past", head]))
    outputs.append(helper.make_tensor_value_info(f"present.{name}", edge, ["batch", kv_heads, "all", head]))
    present = op("Concat", inputs[-1].name, op("Cast", x, to=edge), axis=2, output=outputs[-1].name)
    return op("Gather", op("Cast", present, to=TensorProto.FLOAT), np.arange(heads) // (heads // kv_heads), axis=1)


def attention(x, layer):
    query, key, value = (
        split(linear(x, f"blk.{layer}.attn_{part}"), count) for part, count in zip("qkv", (heads, kv_heads, kv_heads))
    )
    keys = op("Transpose", cached(rotate(key), f"{layer}.key"), perm=[0, 1, 3, 2])
    scores = op("Add", op("Mul", op("MatMul", rotate(query), keys), head**-0.5), unseen)
    mixed = op("MatMul", op("Softmax", scores), cached(value, f"{layer}.value"))
    joined = op("Reshape", op("Transpose", mixed, perm=[0, 2, 1, 3]), [1, -1, heads * head])
    return linear(joined, f"blk.{layer}.attn_output")


def feed_forward(x, layer):
    gate, up = linear(x, f"blk.{layer}.ffn_gate"), linear(x, f"blk.{layer}.ffn_up")
    return linear(op("Mul", op("Mul", gate, op("Sigmoid", gate)), up), f"blk.{layer}.ffn_down")


state = op("Gather", weights["token_embd.weight"], "input_ids")
for index in range(setting("block_count")):
    state = op("Add", state, attention(norm(state, f"blk.{index}.attn_norm"), index))
    state = op("Add", state, feed_forward(norm(state, f"blk.{index}.ffn_norm"), index))
logits = linear(norm(state, "output_norm"), "output" if "output.weight" in weights else "token_embd")
op("Cast", logits, to=edge, output="logits")

graph = helper.make_graph(nodes, source.stem, inputs, outputs, constants)
onnx.save(helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)]), source.with_suffix(".onnx"))
