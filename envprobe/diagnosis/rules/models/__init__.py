"""Rules about models."""

from envprobe.diagnosis.problem import PairRule, SingleRule
from envprobe.diagnosis.rules.models import (
    checkpoints,
    compiled,
    differences,
    files,
    operators,
    pickles,
    refusals,
    versions,
)

RULES: tuple[SingleRule, ...] = (
    files.stand_in,
    files.truncated,
    files.part_missing,
    files.damaged,
    versions.onnx_version,
    versions.tflite_op_version,
    versions.openvino_version,
    pickles.pickle_version,
    checkpoints.weights_only,
    compiled.compiled_model,
    operators.custom_operator,
    refusals.says_no_operator,
    refusals.says_newer_onnx,
    refusals.says_other_target,
)
PAIR_RULES: tuple[PairRule, ...] = (
    compiled.copied_model,
    differences.differs,
    differences.absent_from_folder,
)
