"""TensorFlow's SavedModel (saved_model.proto, meta_graph.proto), and Keras weights in HDF5."""

from envprobe.parsers.models.protobuf import whole_file
from envprobe.parsers.models.source import Damaged, Source
from envprobe.parsers.models.summary import Summary, version_of

# Where the superblock gives the size of an address and the end of the file, by its version
# (HDF5 File Format Specification, II.A).
_SUPERBLOCKS = {0: (13, 40), 1: (13, 44), 2: (9, 28), 3: (9, 28)}


def read_saved_model(source: Source, summary: Summary) -> None:
    graphs = 0
    for graph in whole_file(source).messages(2):
        graphs += 1
        info = graph.record().record(1)
        summary.producer = "tensorflow"
        summary.producer_version = version_of(info.text(5))
        operators = info.message(2)
        for operator in operators.messages(1) if operators else ():
            if operator.record().text(1) in ("VarHandleOp", "VariableV2"):
                summary.weights_size = 1
    if not graphs:
        raise Damaged("holds no graph")


def recognises_hdf5(head: bytes) -> bool:
    return head.startswith(b"\x89HDF\r\n\x1a\n")


def read_hdf5(source: Source, summary: Summary) -> None:
    layout = _SUPERBLOCKS.get(source.number("B", 8))
    if layout and source.number("B", layout[0]) == 8:
        source.need(source.number("<Q", layout[1]))
