name: waitgate
description: Wait until the job's dependencies really work.

inputs:
  targets:
    description: What to wait for, in order, separated by white space. waitgate expands ${VAR} in them; no shell does.
    default: ""
  config:
    description: The path of a configuration file. Its probes run before the targets.
    default: ""
  timeout:
    description: How long to wait in all, such as 5m. Without it, the configuration's time-out, or 2m.
    default: ""
  junit:
    description: Where to write a JUnit report.
    default: ""
  binary:
    description: The path of a waitgate binary. Without it, the action builds its own source, which needs Go.
    default: ""

outputs:
  binary:
    description: The binary's path, for later steps.
    value: ${{ steps.wait.outputs.binary }}

runs:
  using: composite
  steps:
    - id: wait
      shell: bash
      # Inputs travel in variables. An expression inside `run` would become part of the script.
      env:
        INPUT_TARGETS: ${{ inputs.targets }}
        INPUT_CONFIG: ${{ inputs.config }}
        INPUT_TIMEOUT: ${{ inputs.timeout }}
        INPUT_JUNIT: ${{ inputs.junit }}
        INPUT_BINARY: ${{ inputs.binary }}
      run: bash "$GITHUB_ACTION_PATH/wait.sh"
