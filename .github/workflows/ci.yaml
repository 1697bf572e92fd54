name: CI
on:
  push:
    branches: [main]
  pull_request:
  workflow_call:
permissions:
  contents: read
jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    steps:
    - uses: actions/checkout@v5
    - run: rustup toolchain install 1.95 --profile default && rustup default 1.95
    - uses: mamba-org/setup-micromamba@v3
    - uses: Swatinem/rust-cache@v2
    # scripts/tools downloads a package, and cannot update the runner's lists without root.
    - run: sudo apt-get update
    - run: .ci/run
