"""How rules name an installed package."""

from envprobe.diagnosis.rule import Evidence
from envprobe.report.document import Report
from envprobe.report.sections.packages import Distribution

# The modules of libraries that run models, and for which envprobe has no probe.
_OTHER_ML_MODULES = """sklearn xgboost lightgbm catboost statsmodels prophet spacy gensim fasttext
    keras transformers paddle mxnet mlx coremltools ctranslate2 llama_cpp ncnn mediapipe cv2 faiss
    cuml dlib rknnlite executorch tvm"""


def lacks_ml_library(report: Report) -> bool:
    """Whether envprobe may have chosen the wrong Python. After `run`, it knows which one ran."""
    runtimes, packages = report.runtimes.runtimes, report.packages.active().values()
    if not report.python.known or report.run.known or not runtimes.complete:
        return False
    modules = {module for each in packages for module in each.modules or ()}
    has_runtime = any(each.name != "numpy" for each in runtimes.items)
    return not has_runtime and modules.isdisjoint(_OTHER_ML_MODULES.split())


def titled(distribution: Distribution) -> str:
    return f"{distribution.name} {distribution.version or ''}".strip()


def where(name: str) -> str:
    return f"packages.distributions[{name}]"


def located(distribution: Distribution) -> Evidence:
    place = f" in {distribution.location}" if distribution.location else " is installed"
    state = " is hidden" if distribution.shadowed else ""
    return Evidence(f"{titled(distribution)}{place}{state}", where(distribution.name))


def pin(distribution: Distribution) -> str:
    version = distribution.version
    return f"{distribution.name}=={version}" if version else distribution.name
