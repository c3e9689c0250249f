"""ONNX files, and the labels in their metadata."""

import json
from pathlib import Path
from typing import TYPE_CHECKING

from rainbow_agents.networks.onnx_runtime import checked_model
from rainbow_agents.networks.tensors import MAX_BYTES
from rainbow_agents.networks.weights import MAX_TEMPERATURE
from rainbow_agents.policies.label import Label
from rainbow_envs.core.catalog import find_game
from rainbow_envs.support.checks import flag, format_version, number, shown, table, with_plain_keys
from rainbow_envs.support.errors import InputError
from rainbow_envs.support.files import parse_json, read_bytes
from rainbow_envs.support.outputs import write_atomically

if TYPE_CHECKING:
    from onnx import ModelProto

VERSION = 1  # of the label
_KEY = "rainbow"


def read_model(path: Path) -> "ModelProto":
    return checked_model(read_bytes(path, MAX_BYTES), str(path))


def label_of(model: "ModelProto") -> Label | None:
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
    layout = label.encoding.observation.describe()
    if (stored := keys.get("layout", layout)) != layout:
        pairs = zip(stored if isinstance(stored, list) else [], layout, strict=False)
        theirs, ours = next((pair for pair in pairs if pair[0] != pair[1]), (stored, layout))
        raise InputError(f"its layout has {shown(theirs)} where {label.spec.id} has {shown(ours)}")
    return label


def write_model(path: Path, model: "ModelProto", label: Label) -> None:
    keys = {
        "version": VERSION,
        "game": label.spec.id,
        "options": label.stored_options,
        "temperature": label.temperature,
        "restless": label.restless,
        "house_rules": label.house_rules,
        "layout": label.encoding.observation.describe(),
    }
    others = {entry.key: entry.value for entry in model.metadata_props}
    del model.metadata_props[:]
    for key, value in (others | {_KEY: json.dumps(keys)}).items():
        model.metadata_props.add(key=key, value=value)
    write_atomically(path, model.SerializeToString())
