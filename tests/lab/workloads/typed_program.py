"""A user's program for mypy, with two mistakes that only envprobe's types can show."""

import envprobe

report = envprobe.load("fails.json")
diagnosis = envprobe.diff([envprobe.collect(python="venv", models=["model.onnx"])], report)
title: str = diagnosis.findings[0].title
page: str = envprobe.to_html(envprobe.check(report), report)
version: str = envprobe.__version__

count: int = diagnosis.verdict
envprobe.collect(probes=False)
