# The same commands as .ci/run, side by side, and the README's steps on macOS and Windows.
name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

env:
  RAINBOW_REQUIRE_BROWSER: "1" # each of GitHub's machines has Chrome

jobs:
  test:
    runs-on: ${{ matrix.system }}
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        system: [ubuntu-latest, macos-latest]
        python: ["3.11", "3.13"]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - run: make lint docs
        if: runner.os == 'Linux'
      - run: make test
      - run: make train

  windows:
    runs-on: windows-latest
    timeout-minutes: 90
    defaults:
      run:
        shell: cmd
    env:
      PY_PYTHON: "3.13" # which Python `py` starts
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ env.PY_PYTHON }}
      # One line a step, since cmd reports only a script's last failure.
      - run: py -m venv .venv
      - run: .venv\Scripts\pip install torch==2.13.0 -e ".[dev]"
      - run: .venv\Scripts\rainbow train celestial-rainbows --minutes 3
      - run: .venv\Scripts\pytest

  ecosystem:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          # The packaging tests find both. The last is the default.
          python-version: |
            3.13
            3.11
      - name: Allow the network namespace that Ray's tests run in
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: make test-ecosystem
