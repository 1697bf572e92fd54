name: Release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read
jobs:
  test:
    uses: ./.github/workflows/ci.yaml

  verify:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
    - uses: actions/checkout@v5
    - run: scripts/release verify "$GITHUB_REF_NAME"
    - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
    - run: scripts/release crates

  build:
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-26, macos-26-intel]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    steps:
    - uses: actions/checkout@v5
    - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
    - if: runner.os == 'Linux'
      run: sudo apt-get update && sudo apt-get install --yes musl-tools
    - run: scripts/release binaries
    - uses: actions/upload-artifact@v6
      with:
        name: binaries-${{ matrix.runner }}
        path: target/dist
        if-no-files-found: error

  lambda:
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    # The runner's own glibc would make the function need a version that Lambda lacks.
    container: rust:1.95-bookworm
    timeout-minutes: 60
    steps:
    - uses: actions/checkout@v5
    - run: scripts/release lambda
    - uses: actions/upload-artifact@v6
      with:
        name: lambda-${{ matrix.runner }}
        path: target/dist
        if-no-files-found: error

  publish:
    needs: [test, verify, build, lambda]
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    permissions:
      contents: write
      packages: write
    env:
      REGISTRY: ${{ vars.REGISTRY }}
    steps:
    - uses: actions/checkout@v5
    - uses: actions/download-artifact@v7
      with:
        path: target/dist
        merge-multiple: true
    - run: scripts/release images
    - run: scripts/release chart
    - run: scripts/release checksums
    - if: env.REGISTRY != ''
      env:
        LOGIN: ${{ vars.REGISTRY_USER || github.actor }}
        PASSWORD: ${{ secrets.REGISTRY_PASSWORD || github.token }}
      run: |
        docker login "${REGISTRY%%/*}" --username "$LOGIN" --password-stdin <<<"$PASSWORD"
        scripts/release push
    - run: scripts/release publish
      env:
        GH_TOKEN: ${{ github.token }}
