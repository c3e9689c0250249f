"""MkDocs' hook that writes the reference from the code's docstrings and the commands' help.

Griffe reads the Python API without importing it, so no extra is needed. Docstrings are in Google's
style. What they leave out is looked for in the base classes, and then in reference.toml.
"""

import json
import re
import tomllib
from dataclasses import MISSING, fields
from functools import cache
from itertools import pairwise
from pathlib import Path

import griffe
import typer

from rainbow_envs.core.catalog import GAME_IDS, find_game
from rainbow_training.main import app
from rainbow_training.runs.configuring import MACHINE, PRESETS
from rainbow_training.runs.settings import Settings

DOCS = Path(__file__).parent
ROOT = DOCS.parent
NOTES = tomllib.loads((DOCS / "reference.toml").read_text("utf-8"))

#: Each page of the Python API, with its title and what it lists. A module stands for its `__all__`.
#: The classes are those that users are handed, or that others inherit from.
API = {
    "reference-envs.md": (
        "Environments",
        "rainbow_envs",
        "rainbow_envs.adapters.multi_agent.MultiAgentEnv",
        "rainbow_envs.adapters.aec.RainbowAECEnv",
        "rainbow_envs.adapters.parallel.RainbowParallelEnv",
        "rainbow_envs.adapters.gymnasium_env.RainbowEnv",
        "rainbow_envs.adapters.gymnasium_env.RainbowVectorEnv",
        "rainbow_envs.core.layout.Encoding",
        "rainbow_envs.core.layout.Layout",
        "rainbow_envs.openspiel",
    ),
    "reference-games.md": (
        "Games",
        "rainbow_envs.core.game.BaseGame",
        "rainbow_envs.core.options.BaseOptions",
        *(f"rainbow_envs.{game_id}" for game_id in GAME_IDS),
    ),
    "reference-agents.md": (
        "Policies and evaluation",
        "rainbow_agents",
        "rainbow_agents.evaluation.results.TableResults",
        "rainbow_agents.cluster",
        "rainbow_agents.openspiel",
    ),
    "reference-training.md": (
        "Training",
        "rainbow_training",
        "rainbow_training.runs.starting.Run",
        "rainbow_training.rllib",
    ),
}
#: Those that pass their `**settings` on, each with the class whose keywords these are.
PASSED_ON = {
    "env": "rainbow_envs.adapters.multi_agent.MultiAgentEnv",
    "parallel_env": "rainbow_envs.adapters.multi_agent.MultiAgentEnv",
    "RainbowEnv": "rainbow_envs.adapters.single_seat.SingleSeats",
    "RainbowVectorEnv": "rainbow_envs.adapters.single_seat.SingleSeats",
}
#: Users only open one and pass it on. Its methods serve our own commands.
OPAQUE = ("Cluster",)


def on_config(config):
    """The API's pages take the place of their index in the navigation."""

    def expanded(item):
        if item == "reference.md" or (isinstance(item, dict) and "reference.md" in item.values()):
            parts = [{title: page} for page, (title, *_) in API.items()]
            return {"Python API": [{"All names": "reference.md"}, *parts]}
        if isinstance(item, dict):
            return {title: expanded(inner) for title, inner in item.items()}
        return list(map(expanded, item)) if isinstance(item, list) else item

    config.nav = expanded(config.nav)


def on_files(files, config):
    from mkdocs.structure.files import File  # the tests read the pages without MkDocs

    for name, content in pages().items():
        files.append(File.generated(config, name, content=content))


def pages():
    api = {page: api_page(page) for page in API}
    return {
        "reference.md": index_page(),
        **api,
        "commands.md": commands_page(),
        "settings.md": settings_page(),
    }


# Markdown


def blocks(*parts):
    return "\n\n".join(filter(None, parts))


def table(head, rows):
    cells = [[" ".join(cell.split()) for cell in row] for row in rows]
    lines = [head, ["---"] * len(head), *cells] if cells else []
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def page_link(page):
    path = DOCS / page.partition("#")[0]
    title = re.search(r"^# (.+)", path.read_text("utf-8"), re.MULTILINE)[1]
    return f"In the manual: [{title}]({page})."


def manual_link(name):
    """The page of the longest start of this name that has one."""
    while name not in NOTES["manual"]:
        name = re.fullmatch(r"(.+)[. ].+", name)[1]
    return page_link(NOTES["manual"][name])


def linked(text):
    """A public name in backquotes becomes a link, unless it is a plain word such as `train`."""
    return re.sub(r"(?<!\[)`(\w+)`", lambda code: links().get(code[1], code[0]), text)


def short_name(name):
    """Without its package."""
    return name.split(".", 1)[-1]


def link_to(name):
    page = next(page for page in API if name in entries(page))
    return f"[`{short_name(name)}`]({page}#{name})"


@cache
def links():
    names = [(page, name) for page in API for name in entries(page)]
    short = [name.rpartition(".")[2] for _, name in names]
    found = {
        word: f"[`{word}`]({page}#{name})"
        for word, (page, name) in zip(short, names, strict=True)
        if short.count(word) == 1 and re.search("[A-Z_]", word)
    }
    return found | {"Game": "[`Game`](reference-games.md#BaseGame)"}


# Reading the code


@cache
def source():
    paths = [ROOT, ROOT / "agents", ROOT / "training"]
    loader = griffe.GriffeLoader(search_paths=paths, allow_inspection=False)
    for package in ("rainbow_envs", "rainbow_agents", "rainbow_training"):
        loader.load(package, try_relative_path=False)
    return loader.modules_collection


def definition(path):
    module, _, name = path.rpartition(".")
    if module.endswith(GAME_IDS) and name.endswith("env"):  # these are bound methods
        path = f"rainbow_envs.adapters.constructors.Constructors.{name}"
    found = source()[path]
    return found.final_target if found.is_alias else found


def listed(path):
    """The definitions that one line of `API` stands for, by name, with the functions first."""
    if not (found := definition(path)).is_module:
        return {found.name: found}
    members = {f"{path}.{name}": definition(f"{path}.{name}") for name in found.exports}
    kept = [(name, member) for name, member in members.items() if not member.is_module]
    return dict(sorted(kept, key=lambda item: (item[1].is_class, is_error(item[1]), item[0])))


def is_error(found):
    return found.name.endswith(("Error", "Warning"))


@cache
def entries(page):
    return {name: found for path in API[page][1:] for name, found in listed(path).items()}


def first_name(found):
    """The name under which this definition is documented, if it is."""
    names = (name for page in API for name, each in entries(page).items() if each is found)
    return next(names, None)


def lineage(found):
    """It, and then what it inherits from or overrides in our own classes."""
    if found.is_class:
        return [found, *found.mro()]
    owners = found.parent.mro() if found.parent and found.parent.is_class else []
    return [found, *(owner.members[found.name] for owner in owners if found.name in owner.members)]


def sections(found, *kinds):
    parsed = found.docstring.parse("google", warnings=False) if found.docstring else []
    return [section.value for section in parsed if section.kind.value in kinds]


def text_of(found):
    return next(filter(None, (blocks(*sections(each, "text")) for each in lineage(found))), "")


def summary_of(found):
    return text_of(found).partition("\n\n")[0]


def described(owners, kind):
    """Their descriptions of "parameters" or of "attributes", by name. The first owner's win."""
    return {
        item.name: item.description
        for owner in reversed(owners)
        for section in sections(owner, kind)
        for item in section
    }


def parameters_of(found):
    """Those that a user gives, by their names with any stars."""
    given = list(found.parameters)
    if found.name in PASSED_ON:
        keywords = definition(PASSED_ON[found.name]).parameters
        given = [each for each in given[:-1] if each.name != "game"]  # the registry names it
        given += [each for each in keywords if each.kind.name in ("keyword_only", "var_keyword")]
    stars = {"var_positional": "*", "var_keyword": "**"}
    return {
        stars.get(each.kind.name, "") + each.name: each
        for each in given
        if each.name not in ("self", "cls") and not each.name.startswith("_")
    }


def default_of(parameter, scope):
    """Its value, and not the name of a constant or the call of `field` that stands for it."""
    default = parameter.default
    if isinstance(default, griffe.ExprName):
        default = definition(scope.module.resolve(default.name)).value
    if parameter.kind.name.startswith("var_") or default is None:
        return ""
    text = str(default).replace("'", '"')
    return "..." if "lambda" in text else {"list()": "[]", "dict()": "{}"}.get(text, text)


# The Python API


def index_page():
    parts = ["# Python API", "Every public function and class. Each links to its full entry."]
    for page, (title, first, *_) in API.items():
        package = f"These are in `{first.partition('.')[0]}`."
        rows = [
            (f"[`{short_name(name)}`]({page}#{name}){{#{name}}}", summary_of(found))
            for name, found in entries(page).items()
        ]
        parts += [f"## {title}", package, table(("Name", "Summary"), rows)]
    return blocks(*parts)


def api_page(page):
    title, *paths = API[page]
    parts, was_module = [f"# {title}"], True
    for path in paths:
        if (found := definition(path)).is_module:
            parts += [f"## {path}", linked(text_of(found))]
        elif was_module:
            parts += ["## Base classes" if path == paths[0] else "## Returned classes"]
        was_module = found.is_module
        parts += [entry(name, each) for name, each in listed(path).items()]
    return blocks(*parts)


def entry(name, found):
    """A name without a module is that of a class which users do not make themselves."""
    heading = f"### {name.rpartition('.')[2]} {{#{name}}}"
    link = manual_link(name if "." in name else f"{found.package.name}.{name}")
    if first_name(found) != name:
        return blocks(heading, f"It works like {link_to(first_name(found))}. {link}")
    if found.is_function:
        return blocks(heading, signature(name, found), details(found), link)

    parent = next(filter(first_name, found.mro()), None)
    text, notes = linked(text_of(found)), []
    if found.name == "Options":
        game_id = name.split(".")[1]
        notes += [f"Its fields are the [options of `{game_id}`](settings.md#{game_id})."]
    elif found.name in PASSED_ON:
        text = details(found)
    elif "." in name and found.parameters:
        text = blocks(signature(name, found), text if is_record(found) else details(found))
    if is_error(found):
        notes += [linked(f"It derives from {' and '.join(f'`{base}`' for base in found.bases)}.")]
    elif parent:
        notes += [f"It also has the members of {link_to(first_name(parent))}."]
    members = [] if found.name in OPAQUE else members_of(name, found, parent)
    return blocks(heading, text, " ".join([*notes, link]), *members)


def is_record(found):
    """Its arguments are its attributes, which are described once."""
    return "dataclass" in found.labels


def signature(name, found):
    words, is_keyword = [], False
    for word, parameter in parameters_of(found).items():
        if parameter.kind.name == "keyword_only" and not is_keyword:
            words.append("*")
        is_keyword = parameter.kind.name in ("keyword_only", "var_positional")
        default = default_of(parameter, found)
        words.append(f"{word}={default}" if default else word)
    returns = f" -> {found.returns}" if found.is_function and found.returns else ""
    returns = re.sub(r" -> (Any|None)$", "", returns.replace("BaseGame[Any, Any]", "Game"))
    line = f"{name}({', '.join(words)}){returns}"
    if len(line) > 80:
        line = "".join([f"{name}(\n", *(f"    {word},\n" for word in words), f"){returns}"])
    return f"```python\n{line}\n```"


def details(found):
    meanings, rows = NOTES["arguments"] | described(lineage(found), "parameters"), []
    for word, parameter in parameters_of(found).items():
        default = default_of(parameter, found)
        shown = f"`{default}`" if default else "" if "*" in word else "required"
        rows.append((f"`{word}`", shown, linked(meanings.get(word, ""))))
    returned = " ".join(item.description for each in sections(found, "returns") for item in each)
    return blocks(
        linked(text_of(found)),
        table(("Argument", "Default", "Meaning"), rows),
        returned and f"**Returns:** {linked(returned)}",
    )


def members_of(name, found, parent):
    """A table of its attributes, and then each method. The `parent` has an entry for its own."""
    owners = lineage(found)
    owners = owners[: owners.index(parent)] if parent else owners
    meanings = {} if found.name == "Options" else described(owners, "attributes")
    members = {key: each for owner in reversed(owners) for key, each in owner.members.items()}
    methods = []
    for key, member in members.items():
        if key.startswith("_") or not member.docstring:
            continue
        if member.is_attribute:
            meanings[key] = text_of(member)
        else:
            heading = f"#### {found.name}.{key} {{#{name}.{key}}}"
            methods += [heading, signature(key, member), details(member)]
    rows = [(f"`{key}`", linked(meaning)) for key, meaning in meanings.items()]
    return [table(("Attribute", "Meaning"), rows), *methods]


# Commands


def commands_page():
    intro = "`rainbow COMMAND --help` prints the same descriptions in a terminal."
    commands = dict(commands_in("rainbow", typer.main.get_command(app)))
    rows = [
        (f"[`{name}`](#{name.replace(' ', '-')})", escaped(command.help))
        for name, command in commands.items()
        if name.count(" ") == 1
    ]
    each = (command_section(name, command) for name, command in commands.items())
    return blocks("# Commands", intro, table(("Command", "Summary"), rows), *each)


def commands_in(name, group):
    for word, command in getattr(group, "commands", {}).items():
        yield f"{name} {word}", command
        yield from commands_in(f"{name} {word}", command)


def command_section(name, command):
    usage, rows = [name], []
    for each in command.params:
        if each.param_type_name == "argument":
            word = each.metavar or each.name.upper() + "..." * (each.nargs < 0)
            usage.append(word if each.required or "[" in word else f"[{word}]")
            words = [word]
        else:
            value = f" {each.metavar}" if each.metavar else ""
            words = [flag + value for flag in (*each.opts, *each.secondary_opts)]
        flags = "<br>".join(f"`{word}`" for word in words)
        rows.append((flags, flag_default(each), escaped(each.help)))
    usage.append("[OPTIONS]" if rows else "COMMAND")
    return blocks(
        f"{'#' * (name.count(' ') + 1)} {name}",
        f"```text\n{' '.join(usage)}\n```",
        f"{escaped(command.help)} {manual_link(name)}",
        table(("Name", "Default", "Meaning"), rows),
    )


def flag_default(parameter):
    if isinstance(parameter.show_default, str):
        return escaped(parameter.show_default)
    if isinstance(default := parameter.default, bool):
        return "on" if default else "off"
    if default is None:
        return "required" if parameter.required else "none"
    return " ".join(map(str, default)) if isinstance(default, tuple) else str(default)


def escaped(help_text):
    """Help is plain text. Here flags become code, and two kinds of key become links."""
    text = re.sub(r"[*<\[|]", r"\\\g<0>", help_text or "")
    text = re.sub(r"--[a-z-]+|\{\S+\}", r"`\g<0>`", text)
    text = text.replace("game option", "[game option](settings.md#game-options)")
    return text.replace("training setting", "[training setting](settings.md#training-settings)")


# Settings and options

SETTINGS_INTRO = """\
A run begins with these defaults. Its [preset](#presets) overrides them, then `--config FILE`, and
then the flags. Give a setting as `--set KEY=VALUE`, as a key of the TOML file, or as a keyword of
`rainbow_training.train`. A star marks a default that some preset changes."""
PRESETS_INTRO = """\
`--preset` chooses `quick`, which is the default, or `long`. An empty cell changes nothing. A column
for a GPU overrides its preset when the games stay on the GPU, unless you set `num_envs`, `n_steps`
or `batch_size`, or a budget of steps too short for 100 updates. Those sizes are not tuned."""
OPTIONS_INTRO = """\
Options set the rules, the reward and the observation. Give one as a keyword of any env, batch or
`Game`, as `--option KEY=VALUE`, or under `[options]` in a run's TOML file."""


def settings_page():
    presets = {game_id: presets_of(game_id) for game_id in GAME_IDS}
    changed = {key for columns in presets.values() for each in columns.values() for key in each}
    rows = {each.name: setting_row(each, each.name in changed) for each in fields(Settings)}
    parts = ["# Settings and options", "## Training settings", SETTINGS_INTRO]
    starts = [list(rows).index(first) for first in NOTES["settings"]]
    for (title, page), span in zip(
        NOTES["settings"].values(), pairwise([*starts, None]), strict=True
    ):
        group = table(("Setting", "Default", "Meaning"), list(rows.values())[slice(*span)])
        parts += [f"### {title}", group, page_link(page)]
    parts += ["## Presets", PRESETS_INTRO]
    for game_id, columns in presets.items():
        parts += [f"### Presets of {game_id}", presets_table(columns, list(rows))]
    parts += ["## Game options", OPTIONS_INTRO]
    for game_id in GAME_IDS:
        link = manual_link(f"rainbow_envs.{game_id}")
        parts += [f"### {game_id}", options_table(game_id), link]
    return blocks(*parts)


def toml_value(value):
    return "not set" if value is None else f"`{json.dumps(value)}`"


def setting_row(setting, is_in_presets):
    default = setting.default_factory() if setting.default is MISSING else setting.default
    shown = toml_value(MACHINE.get(setting.name, default)) + " \\*" * is_in_presets
    meaning = text_of(definition(f"{Settings.__module__}.Settings")[setting.name])
    limits = getattr(setting.metadata["check"], "keywords", {})
    if meaning and "high" in limits and limits["high"] < 1e6:  # beyond that it only stops typos
        meaning += f" It lies between {limits['low']:g} and {limits['high']:,g}."
    return f"`{setting.name}`{{#{setting.name}}}", shown, meaning


def presets_of(game_id):
    """The values of each preset, and those that it changes for a GPU, under dotted keys."""
    columns = {}
    for preset in PRESETS:
        path = ROOT / f"training/rainbow_training/runs/presets/{game_id}-{preset}.toml"
        values = tomllib.loads(path.read_text("utf-8"))
        del values["version"]
        values |= {f"options.{key}": value for key, value in values.pop("options", {}).items()}
        if "bonuses" in values:
            bonuses = values.pop("bonuses").items()
            values |= {f"bonuses.{event}": list(bonus.values()) for event, bonus in bonuses}
        columns[preset] = values
        if "gpu" in values:
            columns[f"{preset}, on a GPU"] = values.pop("gpu")
    return columns


def presets_table(columns, order):
    keys = dict.fromkeys(key for values in columns.values() for key in values)
    order = [*order, "options"]
    rows = [
        (f"`{key}`", *(toml_value(each[key]) if key in each else "" for each in columns.values()))
        for key in sorted(keys, key=lambda key: order.index(key.partition(".")[0]))
    ]
    return table(("Setting", *columns), rows)


def options_table(game_id):
    meanings = described(lineage(definition(f"rainbow_envs.{game_id}.Options")), "attributes")
    rows = [
        (f"`{each.name}`", f"`{each.default!r}`".replace("'", '"'), meanings.get(each.name, ""))
        for each in fields(find_game(game_id).options_type)
    ]
    return table(("Option", "Default", "Meaning"), rows)
