"""MkDocs' hooks. They make the pages that would only repeat the README."""

from pathlib import Path

from mkdocs.structure.files import File

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
README = (ROOT / "README.md").read_text("utf-8")


def on_files(files, config):
    scripts = sorted(path.relative_to(DOCS).as_posix() for path in DOCS.glob("examples/**/*.py"))
    pages = {
        "index.md": README.replace("(docs/examples)", "(examples.md)").replace("](docs/", "]("),
        "examples.md": "# Examples\n\n" + "".join(f"- [{path}]({path})\n" for path in scripts),
        "LICENSE": (ROOT / "LICENSE").read_text("utf-8"),
    }
    for name, content in pages.items():
        files.append(File.generated(config, name, content=content))
