"""One collector per report section: ask the host, hand the answer to a parser."""
