# Save as .github/workflows/test.yml, and point `uses` at your copy of waitgate's repository.
name: test
on: [push, pull_request]

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    services:
      postgres:
        image: postgres:17
        env:
          POSTGRES_PASSWORD: only-for-tests
        ports: ["5432:5432"]
      nats:
        image: nats:2
        ports: ["4222:4222"]
    env:
      DATABASE_URL: postgres://postgres:only-for-tests@127.0.0.1:5432/postgres
      NATS_URL: nats://127.0.0.1:4222
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6 # the action builds waitgate, unless you give it `binary`
        with:
          go-version: "1.26"
      - uses: example-org/waitgate/examples/ci/action@VERSION
        with:
          targets: |
            ${DATABASE_URL}
            ${NATS_URL}
          timeout: 2m
          junit: waitgate.xml
      - run: make test
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: waitgate
          path: waitgate.xml
