name: CI

on: [push, pull_request]

permissions:
  contents: read

jobs:
  ci:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # pip installs from this clone's git URL
      - uses: actions/setup-python@v5
        id: newest
        with:
          python-version: "3.x"
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: bash .ci/run
        env:
          NEWEST_PYTHON: ${{ steps.newest.outputs.python-path }}
