name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.13"]
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
          cache: pip
          cache-dependency-path: constraints.txt
      - name: Install the sandbox and allow the user namespaces that it needs
        run: |
          sudo apt-get update -qq
          sudo apt-get install -qq --yes bubblewrap socat
          sudo sysctl --ignore --write kernel.apparmor_restrict_unprivileged_userns=0
      - name: Install a browser for the desk's tests, if the runner has none
        run: command -v google-chrome || sudo snap install chromium
      - run: .ci/run
