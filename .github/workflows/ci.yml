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
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # apidiff needs the last release
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
      - uses: mamba-org/setup-micromamba@v2
      - name: Remove the runner's MySQL, whose packages conflict with MariaDB's
        run: sudo apt-get remove --yes 'mysql-server*' 'mysql-client*'
      - run: .ci/run
