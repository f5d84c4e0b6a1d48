"""The report: its models, and loading, saving, migration and redaction."""
