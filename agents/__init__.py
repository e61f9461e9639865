"""Change + Workspace + RepoConfig + History → Review."""
