"""Reading and writing ONNX files, as data only."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rainbow_agents.networks.tensors import MAX_BYTES
from rainbow_agents.networks.weights import MAX_TEMPERATURE
from rainbow_agents.policies.scoring import Label
from rainbow_envs.core.catalog import find_game
from rainbow_envs.support.checks import flag, format_version, number, shown, table, with_plain_keys
from rainbow_envs.support.errors import InputError, require_extra
from rainbow_envs.support.files import parse_json, read_bytes
from rainbow_envs.support.outputs import write_atomically

require_extra("onnx", "onnx", "onnxruntime")

import onnx  # noqa: E402
import onnx.inliner  # noqa: E402
from google.protobuf.message import DecodeError, Message  # noqa: E402

VERSION = 1  # of the label
_KEY = "rainbow"
# Of the others, some name a library to load or a Python function to call.
_STANDARD_DOMAINS = ("", "ai.onnx", "ai.onnx.ml")


def read_model(path: Path) -> onnx.ModelProto:
    """A model that needs no other file, and no operator from outside the standard."""
    data = read_bytes(path, MAX_BYTES)
    try:
        model = onnx.load_model_from_string(data)
    except DecodeError:
        model = onnx.ModelProto()
    if not model.graph.output:
        raise InputError(f"{path} is damaged, or is not an ONNX file")
    model.DiscardUnknownFields()  # so that the runtime is given nothing that was not looked at
    if model.functions:
        try:
            model = onnx.inliner.inline_local_functions(model)
        except Exception as error:  # its errors have no common base
            raise InputError(f"{path} is damaged: {' '.join(str(error).split())}") from None
    for part in _messages_in(model):
        if isinstance(part, onnx.TensorProto) and (part.data_location or part.external_data):
            raise InputError(
                f"{path} keeps weights in another file, and a policy may read only its own; "
                "give torch.onnx.export external_data=False, or if you trust the file, "
                "join them with onnx.save(onnx.load(path), path)"
            )
        if isinstance(part, onnx.NodeProto) and part.domain not in _STANDARD_DOMAINS:
            raise InputError(
                f"{path} uses the custom operator {shown(f'{part.domain}.{part.op_type}')}, "
                "which could run any code; export it with standard operators"
            )
    return model


def _messages_in(message: Any) -> Iterator[Message]:
    """At any depth: tensors and nodes also lie in attributes, subgraphs and functions."""
    yield message
    for field, value in message.ListFields():
        if field.message_type is not None:
            for inner in [value] if isinstance(value, Message) else value:
                yield from _messages_in(inner)


def label_of(model: onnx.ModelProto) -> Label | None:
    texts = [entry.value for entry in model.metadata_props if entry.key == _KEY]
    if not texts:
        return None
    name = f"its metadata {_KEY!r}"
    keys = with_plain_keys(parse_json(texts[-1], name), name)
    format_version(keys.get("version", 1), name, VERSION)  # first, since it explains unknown keys
    optional = ["version", "options", "temperature", "restless", "house_rules", "layout"]
    table(keys, name, ["game"], optional)
    label = Label(
        find_game(keys["game"]),
        with_plain_keys(keys.get("options", {}), "options"),
        number(keys.get("temperature", 0), "temperature", 0, MAX_TEMPERATURE),
        with_plain_keys(keys.get("house_rules", {}), "house_rules"),
        flag(keys.get("restless", False), "restless"),
    )
    layout = label.spec.encoding(label.options).observation.describe()
    if (stored := keys.get("layout", layout)) != layout:
        pairs = zip(stored if isinstance(stored, list) else [], layout, strict=False)
        theirs, ours = next((pair for pair in pairs if pair[0] != pair[1]), (stored, layout))
        raise InputError(f"its layout has {shown(theirs)} where {label.spec.id} has {shown(ours)}")
    return label


def write_model(path: Path, model: onnx.ModelProto, label: Label) -> None:
    keys = {
        "version": VERSION,
        "game": label.spec.id,
        "options": label.stated,
        "temperature": label.temperature,
        "restless": label.restless,
        "house_rules": label.house_rules,
        "layout": label.spec.encoding(label.options).observation.describe(),
    }
    others = {entry.key: entry.value for entry in model.metadata_props}
    onnx.helper.set_model_props(model, others | {_KEY: json.dumps(keys)})
    write_atomically(path, model.SerializeToString())
