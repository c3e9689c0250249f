"""Where the checkout and its stored files are."""

from pathlib import Path

ROOT = Path(__file__).parents[2]
FIXTURES = ROOT / "tests" / "formats" / "fixtures"
