# Copy this to .github/workflows/diffjury-rerun.yml. It re-runs the review when someone with write access approves,
# takes an approval back, or writes or deletes a /review comment, and when a base branch is rewritten.
#
# Do not add these events to diffjury.yml. A comment's run belongs to the default branch, not to the pull request,
# and a job that is skipped passes a required check.
name: diffjury-rerun

# It checks nothing out, and no text of a comment reaches its shell.
on: # zizmor: ignore[dangerous-triggers]
  issue_comment:
    types: [created, deleted]
  pull_request_review_comment:
    types: [created, deleted]
  pull_request_review:
    types: [submitted, dismissed]
  push:
    branches: ["**"]

permissions: {}

jobs:
  rerun:
    # On a fork's pull request, a review event gets a read-only token. A comment in the conversation works there.
    if: >-
      github.event.sender.type == 'User'
      && (github.event.issue.pull_request || github.event.pull_request.head.repo.id == github.event.repository.id)
      && (contains(github.event.comment.body || github.event.review.body, '/review')
      || (github.event.review && github.event.review.state != 'commented'))
    runs-on: ubuntu-24.04
    timeout-minutes: 35
    permissions:
      actions: write # to re-run the review
      checks: read # to wait for one that is running
      pull-requests: read # to find the head commit
    steps:
      - name: Re-run the review of the head commit
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
          NUMBER: ${{ github.event.pull_request.number || github.event.issue.number }}
          SENDER: ${{ github.event.sender.login }}
          REVIEW_STATE: ${{ github.event.review.state }}
        run: |
          # A re-run spends tokens, and lets an outsider's pull request reach the model.
          permission=$(gh api "repos/$GH_REPO/collaborators/$SENDER/permission" --jq .permission)
          [[ $permission == admin || $permission == write ]] || exit 0

          head=$(gh api "repos/$GH_REPO/pulls/$NUMBER" --jq .head.sha)
          runs="repos/$GH_REPO/actions/workflows/diffjury.yml/runs?event=pull_request_target&head_sha=$head"
          own="map(select(.display_title == \"diffjury $NUMBER\"))" # pull requests can share a commit
          run=$(gh api "$runs" --jq ".workflow_runs | ($own + .)[0].id // empty")
          [[ $run ]] || exit 0

          # A run that is under way has read the comments already, and cannot be re-run until it ends.
          if gh run watch "$run" --interval 10 --exit-status >/dev/null && [[ $REVIEW_STATE == approved ]]; then
            exit 0
          fi
          gh run rerun "$run"

  # A forced push can add commits to the pull requests into that branch, and GitHub starts no run for them.
  base-rewritten:
    if: github.event.forced && !github.event.deleted
    runs-on: ubuntu-24.04
    timeout-minutes: 35
    permissions:
      actions: write
      checks: read
      pull-requests: read
    steps:
      - name: Re-run each review that passed
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
          BRANCH: ${{ github.ref_name }}
        run: |
          heads=$(gh pr list --base "$BRANCH" --limit 1000 --json headRefOid --jq '.[].headRefOid')
          status=0
          for head in $heads; do
            runs="repos/$GH_REPO/actions/workflows/diffjury.yml/runs?event=pull_request_target&head_sha=$head"
            run=$(gh api "$runs" --jq '.workflow_runs[0].id // empty')
            if [[ $run ]] && gh run watch "$run" --interval 10 --exit-status >/dev/null; then
              gh run rerun "$run" || status=1
            fi
          done
          exit $status
