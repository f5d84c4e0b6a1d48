"""The JSON files of a Hugging Face folder."""

from envprobe.parsers.models.source import CutShort, Damaged, Source, Unread, json_object
from envprobe.parsers.models.summary import Summary, word_of

_MOST_SHARDS = 5000


def check_json(source: Source, summary: Summary) -> None:
    """A tokenizer can run to tens of megabytes, so only its end is looked at."""
    if not source.tail(4096).rstrip().endswith((b"}", b"]")):
        raise CutShort


def read_config(source: Source, summary: Summary) -> None:
    check_json(source, summary)
    try:
        config = json_object(source.take(0, source.size))
    except Damaged:
        # Other programs have a config.json too, some with comments in it.
        raise Unread("it is not plain JSON") from None
    summary.architecture = word_of(config.get("model_type"))
    summary.note_writer("transformers", config.get("transformers_version"))
    if isinstance(config.get("architectures"), list):
        summary.weights_size = 1


def read_index(source: Source, summary: Summary) -> None:
    check_json(source, summary)
    weight_map = json_object(source.take(0, source.size)).get("weight_map")
    if not isinstance(weight_map, dict):
        raise Damaged("has no weight_map")
    shards = {name[:1024] for name in weight_map.values() if isinstance(name, str)}
    if len(shards) > _MOST_SHARDS:
        raise Unread("it is too large to read in full")
    summary.shards = shards
