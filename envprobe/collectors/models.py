"""The model files that the user named."""

from envprobe.collectors.target import Target
from envprobe.report.models import Models


def collect_models(target: Target) -> Models:
    return Models(gaps=["no model was named (--model)"])
