name: pulse
description: Run a script so that it always returns, and say why it hung or failed.

inputs:
  run:
    description: The bash script to run.
    required: true
  timeout:
    description: End it after this long. Keep this below the job's timeout-minutes.
    default: 30m
  idle:
    description: End it after this long with no output. 0 for no limit.
    default: "0"
  keepalive:
    description: Print a status line whenever it has been silent for this long. 0 for none.
    default: "0"
  name:
    description: What the annotation and the step summary call it.
    default: script
  working-directory:
    description: Where to run it.
    default: .

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v5
      with:
        python-version: "3.12"
        # pulse's Python is its own; the script keeps the one that the job chose.
        update-environment: false
    - shell: bash
      env:
        OWN_PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        [ -d "$RUNNER_TEMP/pulse" ] && exit
        # In a container job, Python is not where it was built, and cannot find its library.
        if [ "$RUNNER_OS" = Linux ]; then
          export LD_LIBRARY_PATH="${OWN_PYTHON%/bin/*}/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
        fi
        "$OWN_PYTHON" -m venv "$RUNNER_TEMP/pulse"
        scripts=$([ "$RUNNER_OS" = Windows ] && echo Scripts || echo bin)
        "$RUNNER_TEMP/pulse/$scripts/python" -m pip install --quiet "$GITHUB_ACTION_PATH"
    - shell: bash
      working-directory: ${{ inputs.working-directory }}
      # Inputs travel as variables, so that none of them is ever read as shell.
      env:
        OWN_PYTHON: ${{ steps.python.outputs.python-path }}
        INPUT_RUN: ${{ inputs.run }}
        INPUT_TIMEOUT: ${{ inputs.timeout }}
        INPUT_IDLE: ${{ inputs.idle }}
        INPUT_KEEPALIVE: ${{ inputs.keepalive }}
        INPUT_NAME: ${{ inputs.name }}
      # `exec`, because a cancelled job signals only the step's first process.
      run: |
        scripts=$([ "$RUNNER_OS" = Windows ] && echo Scripts || echo bin)
        bash=(bash)
        if [[ $RUNNER_OS = Linux && $OWN_PYTHON != /opt/hostedtoolcache/* ]]; then
          # pulse needs that library again, and the script must not get it.
          bash=(env -u LD_LIBRARY_PATH ${LD_LIBRARY_PATH+"LD_LIBRARY_PATH=$LD_LIBRARY_PATH"} bash)
          export LD_LIBRARY_PATH="${OWN_PYTHON%/bin/*}/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
        fi
        exec "$RUNNER_TEMP/pulse/$scripts/pulse" run --name "$INPUT_NAME" \
          --timeout "$INPUT_TIMEOUT" --idle "$INPUT_IDLE" --keepalive "$INPUT_KEEPALIVE" \
          -- "${bash[@]}" --noprofile --norc -eo pipefail -c "$INPUT_RUN"
