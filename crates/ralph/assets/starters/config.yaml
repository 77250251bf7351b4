# Flags win over this file. `ralph schema config` describes every key.

# Gates: each must exit 0 on a commit before it lands.
commands:
  # COMMANDS

# Sentences for every prompt.
rules: []

boundaries:
  # Paths that no attempt may change, in gitignore syntax.
  never_touch: []

settings:
  max_retries: 3
  # agent: claude
  # max_cost: 20
