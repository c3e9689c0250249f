"""What Windows would do to this code, as far as another system can show it."""

import ast
import re

from helpers.docs import ROOT, blocks
from helpers.envs import run_python

SHIPPED = [ROOT / name for name in ("rainbow_envs", "agents", "training", "docs")]


def test_the_packages_import_and_the_tests_collect_without_posix():
    script = ROOT / "tests/helpers/without_posix.py"
    printed = run_python(script, cwd=ROOT, PYTEST_ADDOPTS="").stdout
    assert "imported rainbow_agents.watching.terminal" in printed
    assert "test_portability.py::" in printed


def uses_the_default_encoding(call):
    name = ast.unparse(call.func)
    keywords = {keyword.arg for keyword in call.keywords}
    if "encoding" in keywords:
        return False
    if re.search(r"\.(read|write)_text$", name):
        return len(call.args) < (1 if name.endswith("read_text") else 2)
    if re.search(r"(^|\.)open$", name) and not name.startswith(("os.", "Image.", "archive.")):
        return not any(re.fullmatch(r"'[rwxa+]*b\+?'", ast.unparse(each)) for each in call.args)
    return name.startswith("subprocess.") and "text" in keywords


def test_no_text_is_read_or_written_in_the_systems_own_encoding():
    sample = "p.read_text(); p.write_text(t); open(p, 'w'); p.open(); subprocess.run(c, text=True)"
    assert all(uses_the_default_encoding(line.value) for line in ast.parse(sample).body)
    assert [
        f"{path}:{node.lineno}"
        for folder in SHIPPED
        for path in folder.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.Call) and uses_the_default_encoding(node)
    ] == []


def test_the_workflow_runs_the_readmes_steps_for_windows():
    (steps,) = blocks(ROOT / "README.md", "bat")
    workflow = (ROOT / ".github/workflows/ci.yml").read_text("utf-8")
    job = re.search(r"^  windows:\n(.*?)\n\n", workflow, re.DOTALL | re.MULTILINE)[1]
    assert re.findall(r"- run: (.*)", job) == steps.strip().splitlines()
