- id: diffjury
  name: diffjury
  description: Reviews the staged changes, with a model if one is set. Only a blocking finding stops the commit.
  entry: diffjury review --staged --allow-hold
  language: python
  stages: [pre-commit]
  pass_filenames: false
  always_run: true
  minimum_pre_commit_version: 3.2.0
