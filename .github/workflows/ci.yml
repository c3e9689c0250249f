# The same commands as .ci/run, side by side.
name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.13"]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - run: make lint
      - run: make test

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
