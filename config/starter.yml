# The rules that diffjury reviews this repository by. They count once they are on the default branch.
# These are the defaults. Uncomment a key, and its section, to change it; then run `diffjury config check`.

# auto_review:
#   enabled: true
#   drafts: false
#   branches: ["**"]          # the base branches whose pull requests are reviewed
#   skip_authors: []          # such as "renovate[bot]"
#   skip_labels: [no-review]
#   push_delay: 0             # seconds to wait for another push

# ignore: []                  # gitignore patterns of files that may change unread
# language: en                # of the comments; auto follows the pull request
# instructions: ""            # what the agents should know, such as "Money is counted in cents."
# guidelines: [AGENTS.md, CLAUDE.md, CONTRIBUTING.md, .github/copilot-instructions.md,
#   "**/.cursor/rules/**/*.{mdc,md}", ".github/instructions/**/*.instructions.md"]

# paths: []                   # - {match: "migrations/**", instructions: "Must be reversible.", block_on: medium}
# agents: []                  # - {name: migrations, match: ["db/**"], instructions: "Look for long locks."}

# verdict:
#   mode: approve             # gate posts a pass as a comment; advise only ever comments; silent posts only a neutral check
#   threshold: 7.0            # out of 10
#   block_on: high            # low, medium, high or critical
#   weights: {quality: 1, security: 1}
#   approve_forks: false
#   self_override: false      # true lets an author with write access use /review approve REASON
#   human_paths: []           # on top of workflows, actions, .gitattributes and CODEOWNERS; "!pattern" takes one back

# comments:
#   min_severity: medium      # the rest fold into the summary
#   max: 15

# analyzers:
#   disable: []               # rule ids, or names of analyzers

# dependencies:
#   advisories: true
#   block_on: null            # takes the place of verdict.block_on
#   deny: []                  # such as left-pad
#   accept: []                # GHSA or CVE ids
#   bots: ["dependabot[bot]", "renovate[bot]"]
#   private: []
#   mirrors: []

# locked: []                  # in the organisation's .github repository: keys that no repository can change
