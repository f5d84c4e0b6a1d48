import json

from tests.schemas import SCHEMAS, generated


def test_the_schemas_are_not_stale():
    saved = {path.name: json.loads(path.read_text()) for path in SCHEMAS.glob("*.json")}
    assert saved == generated(), "run: .venv/bin/python -m tests.schemas"
