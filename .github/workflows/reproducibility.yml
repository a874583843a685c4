name: reproducibility

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  vectors:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, windows-2025]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 40
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - id: oldest
        uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - id: newest
        uses: actions/setup-python@v5
        with:
          python-version: "3.15"
      - run: python -m pip install .
      # Every run is held to the same recorded values, so passing jobs agree with each other.
      - run: python scripts/reproduce.py --oldest "$OLDEST" --newest "$NEWEST"
        env:
          OLDEST: ${{ steps.oldest.outputs.python-path }}
          NEWEST: ${{ steps.newest.outputs.python-path }}
