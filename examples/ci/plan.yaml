# A GitHub Actions workflow that comments on each pull request with its plan, and fails it
# when the rollout is blocked or unknown. Copy it to .github/workflows/.
# It expects manifests in clusters/ and Rollwright as a devDependency, and contacts no cluster.
name: Rollout plan

on:
  pull_request:
    paths: ["clusters/**"]

permissions:
  contents: read
  pull-requests: write

concurrency:
  group: plan-${{ github.event.pull_request.number }}
  cancel-in-progress: true

jobs:
  plan:
    runs-on: ubuntu-latest
    steps:
      # This is the merge commit, whose first parent is the base branch.
      - uses: actions/checkout@v4
        with:
          fetch-depth: 2
          persist-credentials: false
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - run: npm ci

      - name: Plan
        run: |
          git worktree add "$RUNNER_TEMP/base" HEAD^1
          # Add --workloads and --rules here. Use --engine cluster-api under upstream's controllers.
          plan() { npx --no rollwright plan --from "$RUNNER_TEMP/base/clusters" --to clusters "$@"; }
          plan -o html > plan.html || true
          plan -o markdown > plan.md

      - name: Comment
        if: ${{ !cancelled() }}
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
        run: |
          [ -s plan.md ] || echo "The plan failed. The job's log says why." > plan.md
          cat plan.md >> "$GITHUB_STEP_SUMMARY"
          # A pull request from a fork cannot comment, and keeps the summary.
          gh pr comment "$NUMBER" --body-file plan.md --edit-last --create-if-none || true

      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: plan
          path: plan.html
