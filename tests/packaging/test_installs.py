"""What a user installs, in fresh environments outside the checkout.

Training is tried on the oldest supported Python found, and the core install on the newest too.
"""

import filecmp
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest
import yaml

from helpers import tutorial

ROOT = Path(__file__).parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
SOURCES = {
    "rainbow_envs": ROOT,
    "rainbow_agents": ROOT / "agents",
    "rainbow_training": ROOT / "training",
}
GAMES = ("celestial-rainbows", "bunny-bop")
#: For each extra, ways to need it.
NEEDING = {
    "train": ["rainbow train bunny-bop-v1", "rainbow compare bunny-bop-v1 a=random"],
    "onnx": [
        "rainbow evaluate bunny-bop-v1 mine.onnx",
        "rainbow export ppo a.onnx --game=bunny-bop-v0",
    ],
    "minari": ["rainbow collect bunny-bop-v1 random --minari=a/b-v0"],
    "openspiel": [
        "rainbow evaluate celestial-rainbows rainbow_agents.openspiel:ISMCTS",
        "python -c 'import rainbow_envs.openspiel'",
    ],
    "web": ["rainbow play bunny-bop-v1 random --web"],
    "ray": ["rainbow evaluate bunny-bop-v1 random --ray-address=local"],
    "rllib": ["python -c 'import rainbow_training.rllib'"],
    "render": ["python -c 'import rainbow_envs as r; r.bunny_bop_v1.env(render_mode=\"human\")'"],
    "cuda": ['python -c \'import rainbow_envs as r; r.make_batch("bunny_bop_v1", device="cuda")\''],
}
#: The packages whose versions begin with that of their CUDA.
CUDA_TOOLKIT = r"cuda-(bindings|toolkit)|nvidia-(nvvm|nvjitlink|cuda-(nvcc|nvrtc|runtime))"
NEWEST_MINOR = 14  # that PettingZoo and Numba support
OLDEST_MINOR = int(re.search(r">=3\.(\d+)", PROJECT["requires-python"])[1])


def run(*command, cwd=None, status=0, **environment):
    inherited = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(
        list(map(str, command)),
        cwd=cwd,
        env=inherited | {name: str(value) for name, value in environment.items()},
        capture_output=True,
        text=True,
        timeout=1800,
    )
    assert status in (None, done.returncode), done.stdout[-2000:] + done.stderr[-3000:]
    return done


@pytest.fixture(scope="module")
def pythons():
    """Each supported Python on PATH or under pyenv that can make an environment, oldest first."""
    minors = range(OLDEST_MINOR, NEWEST_MINOR + 1)
    candidates = [sys.executable, *filter(None, (shutil.which(f"python3.{n}") for n in minors))]
    if shutil.which("pyenv"):
        candidates += Path(run("pyenv", "root").stdout.strip()).glob("versions/3.*/bin/python")
    found = {}
    for python in candidates:
        ask = [python, "-c", "import ensurepip, sys; print(sys.version_info.minor)"]
        answer = subprocess.run(ask, capture_output=True, text=True)
        if answer.returncode == 0 and int(answer.stdout) in minors:
            found.setdefault(int(answer.stdout), python)
    return [found[minor] for minor in sorted(found)]


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "build", "--outdir", folder, ROOT)  # an sdist, and from it a wheel
    return next(folder.glob("*.whl"))


class Fresh:
    def __init__(self, folder, python):
        run(python, "-m", "venv", folder / "venv")
        self.folder, self.bin = folder, folder / "venv/bin"

    def run(self, program, *words, **settings):
        settings = {"cwd": self.folder, "NUMBA_CACHE_DIR": self.folder / "compiled", **settings}
        return run(self.bin / program, *words, **settings)

    def install(self, *requirements, with_torch=False):
        if with_torch:
            run("sh", ROOT / ".ci/install-torch", self.bin / "python")
        self.run("pip", "install", "--quiet", "--no-compile", *requirements)

    def means(self, game, *policies, games):
        words = "evaluate", game, *policies, "--players=2", f"--games={games}", "--json"
        results = json.loads(self.run("rainbow", *words, "--workers=1").stdout)["results"]
        return [result["mean"] for result in results]

    def resolve(self, requirement):
        """The versions that pip would install, from metadata alone: CUDA's torch is gigabytes."""
        self.run("pip", "install", "--quiet", "--upgrade", "pip>=25.3")
        flags = "--dry-run", "--use-feature=fast-deps", "--quiet", "--report=-"
        # The build that install-torch takes may be on offer, and it would fit any CUDA.
        (self.folder / "cuda.txt").write_text("torch!=2.13.0+cpu")
        done = self.run("pip", "install", *flags, "--constraint=cuda.txt", requirement)
        report = json.loads(done.stdout)
        packages = (each["metadata"] for each in report["install"])
        return {each["name"].lower().replace("_", "-"): each["version"] for each in packages}

    def check_a_kernel_compiles_for_a_gpu(self):
        self.install("pytest")
        test = "tests/cuda/test_machine_code.py::test_a_changed_constant_gives_a_new_kernel"
        assert "1 passed" in self.run("pytest", "-p", "no:cacheprovider", ROOT / test).stdout

    def check_golden_games(self):
        golden, written = ROOT / "tests/golden", self.folder / "golden"
        written.mkdir()
        done = self.run("python", golden / "playthroughs.py", written, PYTHONPATH=golden.parent)
        assert done.stderr.count("Compiling") == len(GAMES)
        stored, made = (
            {page.name: page.read_text("utf-8") for page in folder.glob("*.txt")}
            for folder in (golden, written)
        )
        assert made == stored

    def check_shipped_agents(self, games=GAMES):
        for game in games:
            random, champion = self.means(game, "random", "champion", games=24)
            assert champion > random + 0.2
            random, ppo = self.means(game, "random", "ppo", games=500)
            assert ppo > random + 0.2

    def check_training(self, game):
        self.run("rainbow", "train", game, "--players=2", "--steps=40000", "--out=run")
        assert "[options]" in (self.folder / "run/config.toml").read_text("utf-8")
        assert len(self.means(game, "run", games=100)) == 1

    def check_tutorial(self):
        (folder := self.folder / "tutorial").mkdir()
        tutorial.save_files(folder)
        for words in tutorial.COMMANDS:
            self.run(*words, cwd=folder)
        assert tutorial.results_in(folder)["REINFORCE"] > 1  # `random` scores 0.5

    def check_missing_extras(self):
        assert {*NEEDING, "cuda12", "dev"} == PROJECT["optional-dependencies"].keys()
        (self.folder / "mine.onnx").touch()
        for extra, commands in NEEDING.items():
            for program, *words in map(shlex.split, commands):
                done = self.run(program, *words, status=None)
                *before, last = done.stderr.splitlines()
                assert done.returncode != 0
                assert f'pip install ".[{extra}]"' in last
                assert program == "python" or not before  # Python adds its traceback


@pytest.fixture
def fresh(tmp_path):
    yield lambda python: Fresh(tmp_path, python)
    shutil.rmtree(tmp_path)  # over a gigabyte each


def test_the_wheel_holds_every_file_of_the_packages_and_no_other(wheel):
    shipped = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name}
    assert shipped == {
        path.relative_to(parent).as_posix()
        for package, parent in SOURCES.items()
        for path in (parent / package).rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }
    assert {f"{package}/py.typed" for package in SOURCES} <= shipped


def test_the_core_install_plays_on_the_newest_python_without_torch(fresh, pythons, wheel):
    env = fresh(pythons[-1])
    env.install(wheel)
    installed = json.loads(env.run("pip", "list", "--format=json").stdout)
    assert not {"torch", "ray"} & {package["name"] for package in installed}
    env.check_golden_games()
    env.check_missing_extras()
    env.check_shipped_agents()


def test_the_wheel_works_with_the_lowest_versions_on_the_oldest_python(fresh, pythons, wheel):
    extras = PROJECT["optional-dependencies"]
    declared = PROJECT["dependencies"] + extras["train"] + extras["render"] + extras["onnx"]
    assert all(re.fullmatch(r"[\w-]+>=[\d.]+(,<[\d.]+)?", requirement) for requirement in declared)
    env = fresh(pythons[0])
    declared = [each for each in declared if not each.startswith("torch>")]  # it is gigabytes
    lowest = [requirement.partition(",")[0].replace(">=", "==") for requirement in declared]
    env.install(f"{wheel}[train,render,onnx]", *lowest, with_torch=True)
    env.check_golden_games()
    env.check_training("celestial-rainbows")
    env.run("rainbow", "tune", "bunny-bop", "--players=2", "--trials=1", "--steps=1")
    env.run("rainbow", "benchmark", "bunny-bop", "random", "--players=2", "--deals=2")
    draw = """if True:
        from rainbow_envs import bunny_bop_v0
        env = bunny_bop_v0.env(render_mode="rgb_array")
        env.reset()
        assert env.render().std() > 0
    """
    env.run("python", "-c", draw)
    env.check_shipped_agents()
    env.check_tutorial()


def test_an_install_from_git_trains_and_evaluates(fresh, pythons):
    """This one sees only what is committed."""
    env = fresh(pythons[0])
    # Older pips refuse a file address after `rainbow-envs[train] @`.
    extras = [each for name in tutorial.EXTRAS for each in PROJECT["optional-dependencies"][name]]
    env.install(f"git+{ROOT.as_uri()}", *extras, with_torch=True)
    env.check_tutorial()
    env.check_training("bunny-bop")
    env.check_shipped_agents(["bunny-bop"])


@pytest.mark.parametrize("extras", ["cuda", "cuda12", "cuda,train", "cuda12,train"])
def test_an_install_for_a_gpu_has_one_cuda_and_compiles(fresh, wheel, extras):
    env, major = fresh(sys.executable), "12" if "cuda12" in extras else "13"
    chosen = env.resolve(f"{wheel}[{extras}]")
    assert ("torch" in chosen) == ("train" in extras)
    assert "cpu" not in chosen.get("torch", "")
    toolkit = {name: chosen[name] for name in chosen if re.match(CUDA_TOOLKIT, name)}
    assert {version.partition(".")[0] for version in toolkit.values()} == {major}, toolkit
    pins = [f"{name}=={chosen[name]}" for name in chosen]
    (env.folder / "chosen.txt").write_text("\n".join(pins).replace(f"{PROJECT['name']}==", "#"))
    env.install(f"{wheel}[{extras.removesuffix(',train')}]", "--constraint=chosen.txt")
    env.check_a_kernel_compiles_for_a_gpu()


@pytest.mark.parametrize(("extra", "bindings"), [("cuda", "13.0.3"), ("cuda12", "12.9.1")])
def test_an_install_for_a_gpu_works_over_older_bindings(fresh, wheel, extra, bindings):
    env = fresh(sys.executable)
    env.install(f"cuda-bindings=={bindings}")
    env.install(f"{wheel}[{extra}]")
    env.check_a_kernel_compiles_for_a_gpu()


def test_a_checkout_with_windows_line_endings_changes_no_file(tmp_path):
    for setting in ("true", "false"):
        run("git", "clone", f"--config=core.autocrlf={setting}", ROOT, tmp_path / setting)
    names = run("git", "ls-files", cwd=tmp_path / "true").stdout.splitlines()
    _same, different, unread = filecmp.cmpfiles(tmp_path / "true", tmp_path / "false", names, False)
    assert different + unread == []
    assert b"\r\n" in (tmp_path / "true/tests/formats/fixtures/v1/report/results.csv").read_bytes()


def copy_what_make_needs(folder):
    shutil.copytree(ROOT / ".ci", folder / ".ci")
    for name in ("Makefile", "pyproject.toml"):
        shutil.copy(ROOT / name, folder)


@pytest.mark.parametrize(
    ("gpus", "words", "says", "torch", "extras"),
    [
        ("echo 580.65.06, 9.0; echo 580.65.06, 6.1", [], "CUDA 13", "===2.13.0", "dev,cuda"),
        ("echo 550.54.15, 12.0", [], "CUDA 12", "===2.10.0", "dev,cuda12"),
        ("echo 580.65.06, 9.0", ["GPU=none"], "the CPU", "==2.13.0", "dev"),
        ("echo 580.65.06, 6.1", [], "the CPU", "==2.13.0", "dev"),
        ("echo 470.57.02, 8.0", [], "the CPU", "==2.13.0", "dev"),
        ("echo NVIDIA-SMI has failed; exit 9", [], "the CPU", "==2.13.0", "dev"),
    ],
)
def test_make_installs_for_the_machines_gpu(tmp_path, gpus, words, says, torch, extras):
    copy_what_make_needs(tmp_path)
    (programs := tmp_path / ".venv/bin").mkdir(parents=True)
    noting = 'echo "$@" >> calls'
    for name, script in {"nvidia-smi": gpus, "python": noting, "pip": noting}.items():
        (programs / name).write_text(f"#!/bin/sh\n{script}\n")
        (programs / name).chmod(0o755)
    path = f"{programs}:{os.environ['PATH']}"
    done = run("make", "install", "PYTHON=true", *words, cwd=tmp_path, PATH=path)
    assert f"Installing torch for {says}" in done.stdout
    *_, first, second = (tmp_path / "calls").read_text().splitlines()
    assert (first.split()[-1], second.split()[-1]) == (f"torch{torch}", f".[{extras}]")


@pytest.mark.parametrize("minor", [OLDEST_MINOR - 1, NEWEST_MINOR + 1])
def test_make_refuses_an_unsupported_python_before_it_builds_anything(tmp_path, minor):
    copy_what_make_needs(tmp_path)
    (tmp_path / "sitecustomize.py").write_text(f"import sys; sys.version_info = (3, {minor}, 0)")
    done = run("make", f"PYTHON={sys.executable}", cwd=tmp_path, status=2, PYTHONPATH=tmp_path)
    assert f"needs Python 3.{OLDEST_MINOR} to 3.{NEWEST_MINOR}" in done.stdout
    assert not (tmp_path / ".venv").exists()


def test_the_citation_names_this_version(wheel):
    citation = yaml.safe_load((ROOT / "CITATION.cff").read_text("utf-8"))
    assert wheel.name.startswith(f"rainbow_envs-{citation['version']}-")
