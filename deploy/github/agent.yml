# Copy to .github/workflows, and set the repository variable STOCKADE_GIT to stockade's clone URL
# and STOCKADE_REV to the commit that you have reviewed.
name: Agent
on: workflow_dispatch

permissions:
  contents: read

jobs:
  agent:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - name: Install stockade and the agent
        env:
          STOCKADE_GIT: ${{ vars.STOCKADE_GIT }}
          STOCKADE_REV: ${{ vars.STOCKADE_REV }}
        run: |
          cargo install --locked --git "$STOCKADE_GIT" --rev "$STOCKADE_REV" stockade
          sudo install ~/.cargo/bin/stockade /usr/local/bin/stockade
          cargo uninstall stockade
          npm install --global @anthropic-ai/claude-code

      - name: Let stockade create namespaces
        shell: bash
        run: |
          stockade doctor --apparmor | sudo tee /etc/apparmor.d/stockade
          sudo apparmor_parser -r /etc/apparmor.d/stockade

      - uses: actions/checkout@v4
        with:
          # The workspace is the agent's to read, so the job's token must not be left in it.
          persist-credentials: false

      - name: Self-test
        run: stockade selftest --profile claude --require processes,metadata,workspace-secrets,workspace-hooks --format row

      - name: Run the agent
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
        # Nobody is there to approve an edit, so claude must not ask. The sandbox is what limits it.
        run: stockade run --profile claude -- claude --dangerously-skip-permissions -p "Do the task in TASK.md"
