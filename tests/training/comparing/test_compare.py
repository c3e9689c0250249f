"""`rainbow compare`, and the files that it writes."""

import csv
import errno
import html
import json
import re
import shutil
from pathlib import Path

import pytest
from markdown_it import MarkdownIt
from PIL import Image

from helpers.cli import rainbow, refusal
from helpers.docs import DOCS, shell_lines, shrunk
from helpers.paths import FIXTURES
from rainbow_agents import aggregate, benchmark, evaluate
from rainbow_agents.evaluation.runners import LocalRunner
from rainbow_agents.evaluation.statistics import Estimate
from rainbow_agents.networks.weights import shipped_ppo
from rainbow_agents.reports.cells import TextTable
from rainbow_agents.reports.formats import as_latex
from rainbow_envs import InputError
from rainbow_envs.core.catalog import find_game
from rainbow_training.comparing import tables
from rainbow_training.comparing.comparison import compare
from rainbow_training.comparing.runs import learning_curve, runs_of
from rainbow_training.comparing.tables import FILES

OPTIONS = {"num_players": 2, "cards_per_color": 1, "max_cycles": 50}
SMALL = ["--players=2", "--option=cards_per_color=1", "--option=max_cycles=50", "--games=40"]
NAMES = [
    "=1+1 <b>x</b> &amp; [a](b) ![c](d) `e` *f* _g_ ~~h~~ a|b\\",
    r"_$\frac$ 5% #1 {x}^~ \input{y} --- www.example.com https://example.com",
    "[2pt] λ\nsecond line",
]


@pytest.fixture
def runs(tmp_path, monkeypatch):
    """Runs of both stored versions in `seeds`, and networks with their own curves in `mine`."""
    monkeypatch.chdir(tmp_path)
    Path("mine").mkdir()
    for number in (1, 2):
        shutil.copytree(FIXTURES / f"v{number}/run", f"seeds/seed-{number}")
        shutil.copy(f"seeds/seed-{number}/policy.safetensors", f"mine/{number}.safetensors")
        Path(f"mine/{number}.csv").write_text(f"steps,score\n0,0\n100,0.{2 * number}\n")


def compared(game, groups, games, against=None, options=OPTIONS):
    spec = find_game(game)
    return compare(
        spec, spec.options_type.from_dict(options), groups, against, games, 0, LocalRunner(1)
    )


def rows_of(name):
    with Path("comparison", name).open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_the_command_reports_what_evaluate_measures(runs):
    methods = "ours=seeds", "mine=mine/*.safetensors", "bots=greedy", "bots=heuristic", "random"
    ran = rainbow("compare", "bunny-bop-v0", *methods, *SMALL, "--json")
    assert sorted(path.name for path in Path("comparison").iterdir()) == sorted(FILES)
    ours, mine, bots, random = json.loads(ran.out)["results"]
    *results, alone = evaluate("bunny-bop", ["greedy", "heuristic", "random"], games=40, **OPTIONS)
    assert (bots["mean"], tuple(bots["ci95"])) == aggregate(results)
    assert (random["mean"], tuple(random["ci95"])) == (alone.mean, alone.ci95)
    assert [(each["policy"], each["mean"]) for each in bots["beats"]] == [("random", 1)]
    assert [Path(run["policy"]).name for run in ours["runs"]] == ["seed-1", "seed-2"]
    assert mine["mean"] == ours["mean"] == 0 < ours["ci95"][1]

    assert float(rows_of("methods.csv")[2]["iqm"]) == bots["mean"]
    assert [len(rows_of(name)) for name in ("runs.csv", "probabilities.csv")] == [7, 6]
    curves = [(row["method"], row["steps"], float(row["iqm"])) for row in rows_of("curves.csv")]
    assert curves == [("ours", "128", 0), ("mine", "0", 0), ("mine", "100", pytest.approx(0.3))]
    page = Path("comparison/tables.md").read_text("utf-8")
    for words in (
        f"| bots | 2 | {bots['mean']:.1%} [",
        "truncated)",
        "max_cycles=50",
        "too narrow an interval",
    ):
        assert words in page
    with Image.open("comparison/figure.png") as image:
        assert image.width > 2.5 * image.height


def test_on_a_suite_each_method_has_the_benchmarks_figures(runs):
    groups = {"bots": ["greedy", "heuristic", "random"], "mix": ["{greedy=1,random=1}"]}
    words = [f"{name}={run}" for name, own in groups.items() for run in own]
    ran = rainbow("compare", *words, "--suite=2", "--deals=4", "--players=2", "--json")
    results = {(each["track"], each["policy"]): each for each in json.loads(ran.out)["results"]}
    assert list(results) == [(t, m) for t in ("self-play", "ad-hoc", "rivals") for m in groups]

    page, rows = Path("comparison/tables.md").read_text("utf-8"), rows_of("methods.csv")
    tracks = benchmark(groups["bots"], suite=2, deals=4, num_players=2, aggregate=True)
    for track, row in zip(tracks, rows[::2], strict=True):
        ours, (method, *with_each_other) = results[track.track, "bots"], track.seeds
        assert (ours["mean"], tuple(ours["ci95"])) == (method["mean"], method["ci95"])
        assert [run["policy"] for run in ours["runs"]] == groups["bots"]
        assert (row["track"], float(row["mean"])) == (track.track, method["mean"])
        parts = method | dict(zip(("cross_play", "gap"), with_each_other, strict=False))
        for name in {"cross_play", "gap", "lowest", "share", "lowest_share"} & parts.keys():
            assert float(row[f"{name}_high"]) == ours[name]["ci95"][1] == parts[name]["ci95"][1]
    alone, social = (results[track, "bots"] for track in ("self-play", "ad-hoc"))
    assert "|  | self-play, 2 players | ad-hoc, 2 players |" in page
    assert re.search(rf"\| bots \| {alone['mean']:.2f} [^|]*\| {social['mean']:.2f} ", page)
    assert "| method | runs | rainbows [95%] | cross-play [95%] | gap [95%] |" in page
    assert rows[3]["share"] != "" == rows[1]["gap"]  # one run has no cross-play
    assert [len(rows_of(name)) for name in ("runs.csv", "probabilities.csv")] == [12, 3]


def test_on_a_suite_a_method_plays_only_the_tables_of_its_runs(runs):
    ran = rainbow("compare", "bunny-bop", "ours=seeds", "random", "--suite=1", "--deals=2")
    assert "leaves out Rainbow Bunny Bop with 4 players" in ran.err
    places = [(row["players"], row["method"]) for row in rows_of("methods.csv")]
    assert places == [("2", "ours"), ("2", "random"), ("4", "random")]
    assert [(row["players"], row["method"]) for row in rows_of("curves.csv")] == [("2", "ours")]


def test_a_folder_may_have_an_equals_sign_in_its_name(runs):
    Path("sweep").mkdir()
    Path("mine").rename("sweep/teacher=greedy")
    words = "sweep/teacher=greedy", "sweep/teacher=g*", "a=sweep/teacher=greedy", "{greedy=1}"
    ran = rainbow("compare", "bunny-bop-v0", *words, "sweep/teachr=greedy", *SMALL, "--json")
    found = [(each["policy"], len(each["runs"])) for each in json.loads(ran.out)["results"]]
    assert found == [(words[0], 2), (words[1], 2), ("a", 2), (words[3], 1), ("sweep/teachr", 1)]
    assert "there is no sweep/teachr=greedy" in ran.err


def test_a_full_disk_keeps_the_old_comparison_whole(runs, monkeypatch):
    def files():
        return {path.name: path.read_bytes() for path in Path("comparison").iterdir()}

    def full(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    rainbow("compare", "bunny-bop-v0", "old=greedy", *SMALL)
    old = files()
    monkeypatch.setattr(tables, "plot_comparisons", full)
    ran = rainbow("compare", "bunny-bop-v0", "new=greedy", *SMALL)
    assert ("No space left" in ran.err, " new " in ran.out, files()) == (True, True, old)


def test_the_docs_commands_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for words in shell_lines(DOCS / "comparing.md"):
        ran = rainbow(*([*words[1:], "--deals=2"] if "--suite" in words else shrunk(words)))
        assert ran.code == 0, (words, ran.err)
    assert "| short horizon | 2 |" in Path("paper/tables.md").read_text("utf-8")
    assert "short horizon" in Path("paper/curves.csv").read_text("utf-8")
    assert "rivals, 4 players" in Path("paper/suite/tables.md").read_text("utf-8")


@pytest.fixture(scope="module")
def oddly_named(tmp_path_factory, words_drawn):
    """The folder of a comparison, and the texts in its legend."""
    groups = dict(zip(NAMES, ("greedy", "random", "heuristic"), strict=True))
    comparison = compared("bunny-bop", groups, games=4)
    curves = dict.fromkeys(NAMES, ((1, Estimate(0.5, (0, 1))),))
    folder = tmp_path_factory.mktemp("comparison")
    with words_drawn() as drawn:
        tables.write_comparisons([comparison._replace(curves=curves)], folder)
    return folder, [text for text in drawn if text.startswith(" ")]


def text_of(comparison, name):
    return (comparison[0] / name).read_text("utf-8")


def test_names_stay_text_in_markdown(oddly_named):
    page = MarkdownIt().enable(["table", "strikethrough"]).render(text_of(oddly_named, "tables.md"))
    assert set(re.findall(r"<(\w+)", page)) == {"p", "table", "thead", "tbody", "tr", "th", "td"}
    cells = [html.unescape(cell) for cell in re.findall(r"<tr>\n<td>(.*)</td>", page)]
    assert cells[:3] == [name.replace("\n", "?") for name in NAMES]


def test_names_stay_text_in_latex(oddly_named):
    lines = text_of(oddly_named, "tables.tex").splitlines()
    first = lines.index(r"\midrule") + 1
    assert lines[first + 1].startswith(
        r"{\_\$\textbackslash{}frac\$ 5\% \#1 \{x\}\textasciicircum{}\textasciitilde{} "
        r"\textbackslash{}input\{y\} {-}{-}{-} www"
    )
    assert lines[first + 2].startswith("{[2pt] \\ensuremath{\\lambda}?second line} & {1} & ")
    assert not re.search(r"(?<!\\)[%$#_]", "".join(lines[1:]))


def test_latex_tells_apart_names_that_its_fonts_lack():
    names = ["λ-return", "\N{GREEK SMALL LETTER GAMMA}-return", "Ω 中 e\u0301", "þ"]
    lines = as_latex([TextTable("", ["method"], [[name] for name in names])]).splitlines()
    assert lines[-7:-3] == [
        r"{\ensuremath{\lambda}{-}return} \\",
        r"{\ensuremath{\gamma}{-}return} \\",
        r"{\ensuremath{\Omega} (U+4E2D) é} \\",
        r"{(U+00FE)} \\",
    ]


def test_names_stay_text_in_csv(oddly_named):
    rows = csv.DictReader(text_of(oddly_named, "methods.csv").splitlines(keepends=True))
    assert [row["method"] for row in rows] == [f"'{NAMES[0]}", *NAMES[1:]]


def test_names_stay_text_in_the_figure(oddly_named):
    folder, legend = oddly_named
    assert (folder / "figure.png").read_bytes().startswith(b"\x89PNG")  # `$\frac$` as math fails
    assert [text[:3] for text in legend] == [" =1", " _$", " [2"]


def test_a_pools_members_stay_with_their_method():
    groups = {"pool": "training-pool", "last": "random"}
    against = ["greedy", "random"]
    pool, last = compared("bunny-bop-v1", groups, games=2, against=against).methods
    assert len(pool["runs"]) > 1
    assert [(run["policy"], run["against"]) for run in last["runs"]] == [
        ("random", "greedy, random")
    ]


def test_a_method_with_a_cheating_run_is_labelled():
    def peeker(games, masks):
        return masks.argmax(axis=1)

    peeker.cheats = True
    comparison = compared("bunny-bop", {"mine": [peeker, "greedy"]}, games=2)
    assert tables.text_tables([comparison])[0].rows[0][0] == "mine (cheating)"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["a=seeds", "a=./seeds/seed-1"], "twice"),
        (["a=greedy", "a=Greedy"], "twice"),
        (["a=nowhere/*"], "matches no run"),
        (["a=gredy"], "did you mean 'greedy'"),
        (["a=."], "has no policy"),
        (["a="], "NAME=RUNS"),
        ([], "NAME=RUNS"),
        (["seeds", "--deals=4"], "--deals is for --suite"),
        (["seeds", "--suite=1"], "drop --against, --games and --seed"),
        (["seeds", "--option=seed=1"], "no key 'seed'"),
        (["=seeds"], "NAME=RUNS"),
        (["seeds", "--out=mine/1.csv"], "choose another --out"),
    ],
)
def test_mistakes_are_refused_and_nothing_is_written(runs, arguments, words):
    assert words in refusal("compare", "bunny-bop-v0", *arguments, *SMALL)
    assert not Path("comparison").exists()


def test_a_curve_of_only_some_runs_is_left_out(runs):
    Path("mine/2.csv").unlink()
    with pytest.warns(UserWarning, match="do not all have one"):
        assert compared("bunny-bop", {"a": "mine"}, games=2).curves == {"a": []}


def test_one_deal_is_singular():
    assert "1 deal of seed 0" in compared("bunny-bop", {"a": ["greedy"]}, games=2).setting


def test_a_copy_of_a_run_is_pointed_out(runs):
    copy = shutil.copy(shipped_ppo(find_game("bunny-bop"), 2), "copy.safetensors")
    found = compared("bunny-bop", {"a": ["ppo", copy]}, games=100, options={"num_players": 2})
    assert "scored alike in every game" in tables.text_tables([found])[0].note


@pytest.mark.parametrize(
    ("given", "is_one_run"),
    [
        (["seeds/seed-1/checkpoints/*"], True),
        (["seeds/seed-1", "seeds/seed-1/checkpoints/step-1.safetensors"], True),
        (["seeds/*/checkpoints/step-1.safetensors"], False),
        (["seeds"], False),
        (["mine"], False),
    ],
)
def test_checkpoints_of_one_run_are_pointed_out(runs, given, is_one_run):
    for run in Path("seeds").iterdir():
        (run / "checkpoints").mkdir()
        for step in (1, 2):
            shutil.copy(run / "policy.safetensors", run / f"checkpoints/step-{step}.safetensors")
    note = tables.text_tables([compared("bunny-bop", {"a": given}, games=4)])[0].note
    assert ("Several policies come from the run" in note) == is_one_run
    assert ("the run seed-1," in note) == is_one_run


def test_a_folder_with_a_built_ins_name_is_pointed_out(runs):
    Path("seeds").rename("ppo")
    with pytest.warns(UserWarning, match=r"write \./ppo"):
        assert runs_of("ppo", "bunny-bop") == ["ppo"]
    assert len(runs_of("./ppo", "bunny-bop")) == 2


@pytest.mark.parametrize(
    "text",
    [
        "steps,score\n1000,0.5\n2e3,0.75\n",
        "\ufeffMy run\r\n\r\nloss; Score ;STEPS\r\n9;0.5;1000\r\n;;\r\n8; 0.75;2000.0\r\n",
        '"steps"\t"score"\n1000\t.5\n2000\t"0.75"',
    ],
)
def test_a_curve_is_read_as_people_save_it(runs, text):
    Path("mine/1.csv").write_bytes(text.encode())
    assert learning_curve(Path("mine/1.safetensors")).tolist() == [[1000, 0.5], [2000, 0.75]]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("step,reward\n1,2\n", "line 1: a learning curve has one column called steps"),
        ("steps,score\n1,0,5\n", "line 2: there are 3 cells"),
        ("steps;score\n1;0,5\n", "line 2: write steps and score as in"),
        ("steps,score\n1,nan\n", "line 2: write steps and score as in"),
        ("steps,score\n1e20,1\n", "line 2: write steps and score as in"),
        ("steps,score\n1,1e308\n", "line 2: write steps and score as in"),
        ("steps,score\n100.000,1\n", "line 2: '100.000' steps can be read two ways"),
        ("steps,score\n2,1\n1,1\n", "line 3: steps must rise"),
    ],
)
def test_an_unclear_curve_is_refused(runs, text, words):
    Path("mine/1.csv").write_text(text)
    with pytest.raises(InputError, match=words):
        learning_curve(Path("mine/1.safetensors"))
