name: ci

on: [push, pull_request]

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  ci:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    # The script expects Debian, and the full-disk tests mount a small file system. Sandboxes need the last two options.
    container:
      image: node:20-bookworm
      options: >-
        --init --cap-add SYS_ADMIN --security-opt apparmor=unconfined
        --security-opt seccomp=unconfined --security-opt systempaths=unconfined
    env:
      XDG_CACHE_HOME: /var/cache
    steps:
      - run: apt-get update -qq && apt-get install -y -qq --no-install-recommends python3-dev python3-venv
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - uses: actions/setup-go@v5
        with:
          go-version-file: test/audit/tlog/go.mod
          cache: false
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - uses: actions/cache@v4
        with:
          path: /var/cache/propylon
          key: peers-${{ hashFiles('package-lock.json', 'test/**/*.ts') }}
          restore-keys: peers-
      - run: .ci/run
