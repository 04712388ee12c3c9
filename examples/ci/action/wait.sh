#!/usr/bin/env bash
set -euo pipefail

folder=$(mktemp -d "$RUNNER_TEMP/waitgate.XXXXXX")
binary=$INPUT_BINARY
if [ -z "$binary" ]; then
  if ! command -v go >/dev/null; then
    echo "::error title=waitgate::Go is not installed; run actions/setup-go first, or set the input binary"
    exit 2
  fi
  binary=$folder/waitgate$(GOOS='' go env GOEXE)
  # The job's own Go settings may be for another platform or module.
  CGO_ENABLED=0 GOOS='' GOARCH='' GOWORK=off GOFLAGS=-buildvcs=false \
    go build -C "$GITHUB_ACTION_PATH/../../.." -trimpath -ldflags='-s -w' -o "$binary" .
fi
printf 'binary=%s\n' "$binary" >>"$GITHUB_OUTPUT"

# Variables keep a password in a target out of the process list. An empty input leaves the job's own variable alone.
[ -z "$INPUT_TARGETS" ] || export WAITGATE_TARGETS="$INPUT_TARGETS"
[ -z "$INPUT_CONFIG" ] || export WAITGATE_CONFIG="$INPUT_CONFIG"
[ -z "$INPUT_TIMEOUT" ] || export WAITGATE_TIMEOUT="$INPUT_TIMEOUT"
[ -z "$INPUT_JUNIT" ] || export WAITGATE_JUNIT="$INPUT_JUNIT"

code=0
"$binary" 2>&1 | tee "$folder/log" || code=$?
if [ "$code" -ne 0 ]; then
  # The last line names the cause; this puts it on the run's summary page, where % starts an escape.
  cause=$(tail -n 1 "$folder/log")
  printf '::error title=waitgate::%s\n' "${cause//\%/%25}"
fi
exit "$code"
