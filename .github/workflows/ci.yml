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
    timeout-minutes: 30
    env:
      TFDBENCH_DATA: ${{ github.workspace }}/data
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version-file: .python-version
          cache: pip
      - name: Fetch PhysioNet (without it, the gate says so and runs on synthetic data)
        continue-on-error: true
        run: >
          curl --fail --location --retry 3 --remove-on-error --create-dirs
          --output data/physionet/set-a.tar.gz
          https://physionet.org/files/challenge-2012/1.0.0/set-a.tar.gz
      - run: .ci/run

  # The gate's limits were measured on Linux, so the other platforms run the tests only.
  platforms:
    strategy:
      fail-fast: false
      matrix:
        os: [macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version-file: .python-version
          cache: pip
      - name: Install the OpenMP library that LightGBM needs
        if: runner.os == 'macOS'
        run: brew install libomp
      - run: python -m pip install --editable ".[dev]"
      - run: python -m pytest --numprocesses 2
