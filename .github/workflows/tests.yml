name: tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, windows-latest, macos-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    steps:
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"  # the newest that MXNet, a judge in the tests, runs on
          cache: pip
      - if: runner.os == 'Linux'
        run: sudo apt-get update && sudo apt-get install -y graphviz libquadmath0
      - run: python -m pip install -e ".[test,lint]"
      - if: runner.os == 'Linux'
        run: ruff check . .ci && ruff format --check . .ci && mypy
      - if: runner.os == 'Linux'
        run: python -m pytest -n auto -m "not device"
      # With CI set, a judge that is missing fails its tests. MXNet has no build for these two.
      - if: runner.os != 'Linux'
        run: env -u CI python -m pytest -n auto -m "not device"
        shell: bash

  device:
    runs-on: macos-latest
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
          cache: pip
      - run: python -m pip install -e ".[test]"
      # In workers, so that a model which crashes Core ML fails only its own test.
      - run: python -m pytest -n auto --max-worker-restart 200 -m device tests/insight/test_device.py
