# Copy this to .github/workflows/diffjury.yml, and fill in OWNER and COMMIT.
#
# In a public repository, GitHub runs no pull_request_target workflow until an Actions policy allows the event.
# An admin adds one for this file, in the repository's settings under Actions, Policies.
name: diffjury
run-name: diffjury ${{ github.event.pull_request.number }} # diffjury-rerun.yml finds a pull request's run by this

# With pull_request_target, a pull request cannot rewrite this file, and one from a fork is reviewed too.
# It is safe only while no step checks out or runs the pull request's code. Add none.
on: # zizmor: ignore[dangerous-triggers]
  pull_request_target:
    # A change of base is an edit. Do not filter other edits out: a job that is skipped passes a required check.
    types: [opened, reopened, synchronize, ready_for_review, edited]
  merge_group:

permissions: {}

concurrency:
  group: diffjury-${{ github.event.pull_request.number || github.sha }}
  cancel-in-progress: true

jobs:
  diffjury:
    # A draft's skipped job must have another name, or it would pass every pull request that has the same commit.
    name: ${{ github.event.pull_request.draft && 'draft' || 'diffjury' }}
    if: ${{ !github.event.pull_request.draft }}
    runs-on: ubuntu-24.04 # or a self-hosted Linux or macOS runner that has git
    timeout-minutes: 30
    permissions:
      contents: read
      issues: read # the issues that a pull request closes
      pull-requests: write
    steps:
      - uses: OWNER/diffjury/deploy/action@COMMIT # zizmor: ignore[unpinned-uses]
        with:
          api-key: ${{ secrets.OPENAI_API_KEY }}
