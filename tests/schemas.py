"""The JSON Schemas in `schemas/`. `python -m tests.schemas` writes them anew."""

import json
from pathlib import Path

from envprobe import Diagnosis, Report

SCHEMAS = Path(__file__).resolve().parents[1] / "schemas"


def generated():
    return {
        "report.json": Report.model_json_schema(),
        "diagnosis.json": Diagnosis.model_json_schema(),
    }


if __name__ == "__main__":
    for name, schema in generated().items():
        (SCHEMAS / name).write_text(json.dumps(schema, indent=1) + "\n")
