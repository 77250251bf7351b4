# The agents that ralph knows, in the order in which it looks for them. `agents:` in a config takes the same form.
agents:
  claude:
    command: [claude, -p, --output-format, stream-json, --verbose]
    stream: claude
    # The tools that are turned off would keep the process alive after its result, or move it out of the slot.
    write_args: [--disallowedTools, "ScheduleWakeup,CronCreate,Monitor,Workflow,EnterWorktree", --dangerously-skip-permissions]
    # Claude Code refuses to skip permissions as root, so there each tool is allowed by name.
    root_write_args:
      - --disallowedTools
      - ScheduleWakeup,CronCreate,Monitor,Workflow,EnterWorktree
      - --allowedTools
      - Bash,Edit,Write,Read,Glob,Grep,NotebookEdit,WebFetch,WebSearch,Agent,Task,Skill,TodoWrite
      - --permission-mode
      - dontAsk
    read_only_args: [--tools, "Read,Grep,Glob", --permission-mode, dontAsk]
    model_args: [--model, "{model}"]
    budget_args: [--max-budget-usd, "{dollars}"]
    env: { CLAUDE_CODE_DISABLE_BACKGROUND_TASKS: "1" }
    state: [~/.claude/, ~/.claude.json, $CLAUDE_CONFIG_DIR/, ~/Library/Keychains]
    install: npm install -g @anthropic-ai/claude-code
    login: run `claude` and type /login, or set ANTHROPIC_API_KEY

  codex:
    command: [codex, exec, --json, -c, approval_policy=never, -c, features.unbounded_connection_retries=false]
    stream: codex
    # Its own sandbox would keep builds from the network and the toolchain's caches.
    write_args: [-s, danger-full-access]
    own_sandbox_args: [-s, workspace-write, -c, sandbox_workspace_write.network_access=true]
    read_only_args: [-s, read-only]
    sandboxed_read_only_args: [-s, danger-full-access]
    state: [~/.codex/, $CODEX_HOME/, ~/Library/Keychains]
    model_args: [-m, "{model}"]
    last_args: ["-"]
    install: npm install -g @openai/codex
    login: run `codex login`

  gemini:
    command: [gemini, -o, stream-json]
    stream: gemini
    write_args: [--approval-mode, yolo]
    read_only_args: [--approval-mode, default]
    model_args: [-m, "{model}"]
    env: { GEMINI_CLI_TRUST_WORKSPACE: "true" }
    state: [~/.gemini/, $GEMINI_CLI_HOME/.gemini/]
    install: npm install -g @google/gemini-cli
    login: run `gemini` and sign in, or set GEMINI_API_KEY

  opencode:
    # Without a title the whole prompt goes to a model a second time.
    command: [opencode, run, --format, json, --auto, --dir, "{slot}", --title, ralph]
    stream: opencode
    read_only_env: { OPENCODE_PERMISSION: '{"edit":"deny","bash":"deny"}' }
    model_args: [-m, "{model}"]
    state: [~/.local/share/opencode/, ~/.local/state/opencode/, ~/.config/opencode/, $XDG_DATA_HOME/opencode/, $XDG_STATE_HOME/opencode/, $XDG_CONFIG_HOME/opencode/]
    install: npm install -g opencode-ai
    login: run `opencode auth login`

  copilot:
    command: [copilot, -p, "{prompt}", --allow-all, --no-ask-user]
    read_only_args: [--deny-tool, write, --deny-tool, shell]
    model_args: [--model, "{model}"]
    state: [~/.copilot/]
    install: npm install -g @github/copilot
    login: run `copilot` and type /login

  cursor:
    # Cursor also installs itself as `agent`, a name too common to trust.
    command: [cursor-agent, -p, --trust, --output-format, stream-json]
    stream: claude_like
    write_args: [--force]
    model_args: [--model, "{model}"]
    last_args: ["{prompt}"]
    state: [~/.cursor/, ~/.config/cursor/]
    login: run `cursor-agent login`

  amp:
    command: [amp, -x, --stream-json]
    stream: claude_like
    write_args: [--dangerously-allow-all]
    model_args: [--mode, "{model}"]
    state: [~/.amp/, ~/.local/share/amp/, ~/.config/amp/]
    login: run `amp login`

  aider:
    command: [aider, --yes-always, --no-pretty, --no-auto-commits, --no-gitignore, --message-file, "{prompt_file}"]
    read_only_args: [--dry-run]
    model_args: [--model, "{model}"]
    leaves: [".aider*"]
    state: [~/.aider/]
    install: pipx install aider-chat
    login: set your provider's API key
