# How a project uses the action. In another repository, `./` becomes this one's OWNER/NAME@REF.
name: example
on: workflow_dispatch
permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
      - uses: ./
        with:
          name: tests
          timeout: 15m
          idle: 5m
          keepalive: 1m
          run: |
            python3 -m venv .venv
            .venv/bin/pip install '.[test]'
            .venv/bin/pytest -n 4
