"""ONNX Runtime's own format. Slots are those of onnxruntime/core/flatbuffers/schema/ort.fbs."""

from itertools import islice

from envprobe.parsers.models.flatbuffer import table_at
from envprobe.parsers.models.onnx import DEFAULT_DOMAIN, QUANTIZING, TYPES
from envprobe.parsers.models.source import Damaged, Source
from envprobe.parsers.models.summary import OperatorKey, Summary, version_of, word_of


def recognises(head: bytes) -> bool:
    return head[4:8] == b"ORTM"


def read(source: Source, summary: Summary) -> None:
    session = table_at(source, 0)
    version = session.text(0)
    summary.format_version = int(version) if version.isdecimal() and len(version) < 5 else None
    model = session.table(1)
    graph = model.table(7) if model else None
    if model is None or graph is None:
        raise Damaged("holds no graph")
    summary.producer = word_of(model.text(2))
    summary.producer_version = version_of(model.text(3))
    for tensor in graph.tables(0):
        tensor.vector(4)
        if kind := TYPES.get(tensor.number(3, "<i")):
            summary.types.add(kind)
    for node in graph.tables(2):
        summary.count(OperatorKey(node.text(5), node.text(2) or None))
    # The converter stamps every domain that it knows, used or not.
    used = {operator.domain or DEFAULT_DOMAIN for operator in summary.operators}
    for opset in islice(model.tables(1), 64):
        if (domain := opset.text(0) or DEFAULT_DOMAIN) in used:
            summary.opsets[domain] = opset.number(1, "<q")
    summary.quantized = any(QUANTIZING.search(operator.name) for operator in summary.operators)
