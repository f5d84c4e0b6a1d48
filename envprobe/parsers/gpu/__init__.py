"""What GPU drivers and their tools say, as parts of a report.

Each `parse_*` takes one tool's output, perhaps with other text around it, and returns a partial
`Accelerators`, or None if that output is not there. `merge.combine` puts several parts together.
"""
