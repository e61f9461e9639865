name: diffjury
description: Reviews a pull request and posts the verdict. Its code is read as data, and never checked out or run.

inputs:
  api-key:
    description: The model's API key.
  base-url:
    description: An OpenAI-compatible server, if not OpenAI's own.
  model:
    description: The model's name, if not diffjury's default.
  pull-request:
    description: The pull request's URL.
    default: ${{ github.event.pull_request.html_url }}
  github-token:
    description: "Needs contents: read and pull-requests: write."
    default: ${{ github.token }}
  gate:
    description: Whether the step fails on a verdict other than approve, true or false.
    default: "true"
  review-outsiders:
    description: Whether an outsider's pull request in a public repository reaches the model without a re-run, true or false.
    default: "false"

outputs:
  verdict:
    description: approve, request_changes or hold.
    value: ${{ steps.review.outputs.verdict }}

# An earlier step may have checked the pull request out, and Python imports from the folder that it starts in.
# So no step starts in the workspace.
runs:
  using: composite
  steps:
    - id: python
      if: ${{ github.event_name != 'merge_group' }}
      uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
      with:
        python-version: "3.13"
        update-environment: false

    - name: Install diffjury
      if: ${{ github.event_name != 'merge_group' }}
      shell: bash
      working-directory: ${{ runner.temp }}
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        SOURCE: ${{ github.action_path }}/../..
      run: |
        # On a self-hosted runner, this Python does not find its own library.
        export LD_LIBRARY_PATH=${PYTHON%/bin/*}/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
        "$PYTHON" -I -m venv --clear --without-pip diffjury
        "$PYTHON" -I -m pip --python diffjury/bin/python install --quiet --no-compile \
          --only-binary :all: --constraint "$SOURCE/constraints.txt" "$SOURCE"

    - name: Review
      id: review
      shell: bash
      working-directory: ${{ runner.temp }}
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        GITHUB_TOKEN: ${{ inputs.github-token }}
        OPENAI_API_KEY: ${{ inputs.api-key }}
        OPENAI_BASE_URL: ${{ inputs.base-url }}
        DIFFJURY_MODEL: ${{ inputs.model }}
        PULL_REQUEST: ${{ inputs.pull-request }}
        GATE: ${{ inputs.gate }}
        REVIEW_OUTSIDERS: ${{ inputs.review-outsiders }}
        PRIVATE: ${{ github.event.repository.private }}
        ASSOCIATION: ${{ github.event.pull_request.author_association }}
        AUTHOR_TYPE: ${{ github.event.pull_request.user.type }}
      # The report quotes the pull request, so it stays out of the log, where the runner obeys lines that start with ::.
      run: |
        shopt -s nocasematch # macOS has Bash 3, which cannot change the case of a variable
        refuse() { echo "::error::$1"; exit 2; }
        if [[ $GITHUB_EVENT_NAME == merge_group ]]; then
          echo "Each pull request is reviewed before it joins the merge queue." | tee -a "$GITHUB_STEP_SUMMARY"
          echo "verdict=approve" >>"$GITHUB_OUTPUT"
          exit 0
        fi
        [[ $PULL_REQUEST == http* ]] || refuse "This event has no pull request. Give its URL in the input pull-request."
        [[ $GATE =~ ^(true|false)$ ]] || refuse "The input gate must be true or false."
        [[ $REVIEW_OUTSIDERS =~ ^(true|false)$ ]] || refuse "The input review-outsiders must be true or false."

        # Anyone can start a run in a public repository, as often as they like. A re-run needs write access.
        if [[ $REVIEW_OUTSIDERS == false && $PRIVATE == false && $GITHUB_RUN_ATTEMPT == 1 && $AUTHOR_TYPE == User
          && ! $ASSOCIATION =~ ^(OWNER|MEMBER|COLLABORATOR)$ ]]; then
          echo "No model has read this outsider's pull request. Someone with write access can re-run the job to ask it." \
            | tee -a "$GITHUB_STEP_SUMMARY"
          unset OPENAI_API_KEY OPENAI_BASE_URL
        fi

        export LD_LIBRARY_PATH=${PYTHON%/bin/*}/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
        status=0
        diffjury/bin/python -I diffjury/bin/diffjury review "$PULL_REQUEST" --post --format markdown \
          >>"$GITHUB_STEP_SUMMARY" || status=$?
        case $status in
          0) verdict=approve ;;
          1) verdict=request_changes ;;
          3) verdict=hold ;;
          *) refuse "The review could not run. The lines above say why." ;;
        esac
        echo "verdict=$verdict" | tee -a "$GITHUB_OUTPUT"
        [[ $GATE == false ]] || exit "$status"
