# Copy this to .github/workflows/, and action.yml and answer.py to .github/actions/envprobe/.
name: envprobe
on:
  issues:
    types: [opened]
  issue_comment:
    types: [created]
permissions:
  contents: read
  issues: write
jobs:
  reply:
    if: github.event_name == 'issues' || contains(github.event.comment.body, 'BEGIN ENVPROBE REPORT')
    runs-on: ubuntu-latest
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: ./.github/actions/envprobe
        with:
          # A git URL with a commit, kept as a variable of the repository.
          source: ${{ vars.ENVPROBE_SOURCE }}
          # known-good: .github/known-good.json
