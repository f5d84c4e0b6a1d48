"""Text from an issue, a mail or a log, read as a report."""
