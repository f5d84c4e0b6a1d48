"""The third batch: 15 failures that the environment causes, and 5 that it does not."""

import hashlib
from signal import SIGBUS

from ..noise import LAPTOP
from ..rigs.cache import cached
from ..rigs.debian import unpacked
from ..rigs.systems import system_libraries
from ..sides import wrapper
from .declaring import failure, innocent
from .machines import BARE, TABLES, TOOLS, after, pair, saved_on_laptop, with_on_path, without
from .patterns import ABSENT, FIX, either, from_system, newer, older, release
from .stacks import LEARNING, SERVICES, VISION, without_library

KEY = {"variables": {"OPENAI_API_KEY": "placeholder"}}


@failure(
    "https://github.com/ONSdigital/csvcubed/issues/913",
    "numpy.dtype size changed",
    culprit=(
        "pandas",
        either(release("numpy", "2"), release("pandas", r"2\.0"), r"(for|against) numpy\W+1"),
    ),
    cure=either(older("numpy", "1"), newer("pandas", r"2\.[2-9]"), FIX),
)
def pandas_built_for_numpy_1():
    """pandas 2.0 was compiled against NumPy 1, and NumPy 2 was installed beside it."""
    versions = [("pandas==2.0.3", f"numpy=={version}") for version in ("1.26.4", "2.0.2")]
    return pair(versions, "describe_table")


@failure(
    "https://github.com/platisd/openai-pr-description/issues/9",
    "unexpected keyword argument 'proxies'",
    culprit=(either(release("httpx", r"0\.28"), release("openai", r"1\.51")),),
    cure=either(older("httpx", r"0\.2[3-7]"), newer("openai", r"1\.(5[5-9]|[6-9]\d)|2"), FIX),
)
def httpx_too_new():
    """openai 1.51 passes an argument that httpx 0.28 removed."""
    versions = [("openai==1.51.2", f"httpx=={version}") for version in ("0.27.2", "0.28.1")]
    return pair(versions, "prepare_chat", works=KEY, fails=KEY)


@failure(
    "https://github.com/cortes-ciriano-lab/savana/issues/27",
    "node array from the pickle has an incompatible dtype",
    culprit=(
        either(
            release("scikit.learn|sklearn", r"1\.[25]"),
            r"(another|different|older) (version of )?(scikit.learn|sklearn)",
        ),
    ),
    cure=either(
        older("scikit.learn", r"1\.2"),
        r"retrain|refit|(train|fit|save|export).*again|version that (wrote|saved)",
        FIX,
    ),
)
def tree_saved_by_older_scikit_learn():
    """The model was saved by scikit-learn 1.2, whose trees 1.5 cannot load."""
    save = (
        "import joblib; from sklearn.tree import DecisionTreeClassifier as Tree;"
        "joblib.dump(Tree().fit([[0, 1], [1, 0]], [0, 1]), 'saved')"
    )
    model = {"churn.joblib": saved_on_laptop(LEARNING, save, "saved")}
    return pair(LEARNING, "predict_churn", files=model)


@failure(
    "https://github.com/Blaizzy/mlx-audio/issues/566",
    "No module named 'pkg_resources'",
    culprit=(either(release("setuptools", "8[12]"), r"setuptools.*(removed|dropped|no longer)"),),
    cure=either(older("setuptools", r"[67]\d|8[01]"), "webrtcvad.wheels", FIX),
)
def setuptools_too_new():
    """webrtcvad imports pkg_resources, which setuptools 82 no longer has."""
    return pair(SERVICES, "detect_speech")


@failure(
    "https://github.com/amphi-ai/amphi-etl/issues/9",
    "Unable to find a usable engine",
    culprit=("pyarrow|fastparquet", either(ABSENT, "neither|pip install")),
    cure=r"(install|add)\b.*(pyarrow|fastparquet|pandas\[parquet)",
)
def no_parquet_engine():
    """pandas needs pyarrow or fastparquet to write Parquet, and neither is installed."""
    return pair(LEARNING, "export_features")


@failure(
    "https://github.com/LucasBoTang/Optimal_Classification_Trees/issues/7",
    "invalid index to scalar variable",
    culprit=(release("scipy", r"1\.1[13]"),),
    cure=either(older("scipy", r"1\.(9|10)"), "keepdims", FIX),
)
def scipy_returns_another_shape():
    """Since SciPy 1.11, stats.mode returns a scalar where the program expects an array."""
    return pair(LEARNING, "vote_label")


@failure(
    "https://github.com/hayden-cn/ComfyUI-Model-Manager/issues/164",
    "unsupported operand type(s) for |",
    culprit=(release("python", r"3\.(9|10)"),),
    cure=either(newer("python", r"3\.1\d"), "__future__|Optional"),
)
def union_on_older_python():
    """The program has the annotation `str | None`, which needs Python 3.10, and runs on 3.9."""
    return pair(BARE, "name_checkpoint", fails={"python": "3.9"})


@failure(
    "https://github.com/urchade/GLiNER/issues/127",
    "Population must be a sequence",
    culprit=(release("python", r"3\.1[12]"),),
    cure=either(older("python", r"3\.(9|10)"), r"(sorted|list|tuple)\("),
)
def set_sampled_on_newer_python():
    """random.sample took a set until Python 3.10, and the program now runs on 3.12."""
    return pair(BARE, "draw_negatives", works={"python": "3.10"}, fails={"python": "3.12"})


@failure(
    "https://github.com/fireform-core/FireForm/issues/184",
    "libGL.so.1: cannot open shared object file",
    culprit=("libGL", either(ABSENT, "install|system library")),
    cure=either(from_system("libgl1|mesa-libgl|libglvnd|libGL"), "opencv-python-headless"),
)
def no_libgl():
    """opencv-python needs the system's libGL, which a slim image lacks."""
    return pair(VISION, "blur_frame", fails={"wrapper": without_library("libGL")})


@failure(
    "https://github.com/FlagOpen/FlagData/issues/11",
    "Unable to get page count",
    culprit=("pdfinfo|poppler", either(ABSENT, r"not found|no program|\binstall\b")),
    cure=from_system("poppler|pdfinfo"),
)
def no_poppler():
    """pdf2image runs Poppler's programs, which are not installed."""
    needed = ("libpoppler126", "liblcms2-2", "libopenjp2-7", "libnss3", "libnspr4")
    root = unpacked("poppler-utils", *needed, dependencies=False)

    def link(folder):
        for name in ("pdfinfo", "pdftoppm"):
            (folder / name).symlink_to(root / "usr/bin" / name)

    works, fails = pair(
        SERVICES,
        "render_pages",
        works={"wrapper": system_libraries(adding=root)},
        fails={"wrapper": without("/usr/bin/pdfinfo")},
    )
    return with_on_path(cached("folder", root, link), works), fails


@failure(
    "https://github.com/sneuensc/mapache/issues/9",
    "No module named 'numpy.core._multiarray_umath'",
    culprit=("PYTHONPATH",),
    cure="PYTHONPATH|python -[EI]",
)
def path_of_another_python():
    """PYTHONPATH puts the packages of a Python 3.11 before those of this Python 3.10."""
    other = LAPTOP.side(*TOOLS[0]).python.parents[1] / "lib/python3.11/site-packages"
    return pair(TOOLS, "centre_batch", fails={"variables": {"PYTHONPATH": str(other)}})


@failure(
    "https://github.com/MainAIdk/AI-short-generator/issues/1",
    "The api_key client option must be set",
    culprit=("OPENAI_API_KEY", either(ABSENT, r"not set|n't set|unset|only|export|not defined")),
    cure="OPENAI_API_KEY",
)
def key_variable_not_set():
    """OPENAI_API_KEY is set in the laptop's shell, and not on the server."""
    return pair(SERVICES, "prepare_chat", works=KEY)


@failure(
    "https://github.com/microsoft/OmniParser/issues/34",
    "HeaderTooLarge",
    culprit=(r"\bLFS\b",),
    cure=r"lfs (pull|fetch|checkout|install|clone)|git-lfs|download",
)
def weights_are_lfs_pointer():
    """The repository was cloned without Git LFS, so the weights' file is only a pointer."""
    save = (
        "import numpy; from safetensors.numpy import save_file;"
        "save_file({'embedding': numpy.ones((64, 32), 'float32')}, 'saved')"
    )
    weights = saved_on_laptop(SERVICES, save, "saved")
    pointer = (
        "version https://git-lfs.github.com/spec/v1\n"
        f"oid sha256:{hashlib.sha256(weights).hexdigest()}\nsize {len(weights)}\n"
    )
    name = "encoder/model.safetensors"
    works, fails = {"files": {name: weights}}, {"files": {name: pointer.encode()}}
    return pair(SERVICES, "load_weights", works=works, fails=fails)


@failure(
    "https://github.com/nf-core/tools/issues/289",
    "Permission denied",
    culprit=(
        "dedupe",
        r"(not|n't|non|no longer|make|mark)\b.*execut|execut\w+ (bit|permission)|\+x|\b0?644\b",
    ),
    cure=r"chmod\b.*(\+r?x|7[057][05])|(make|mark).*executable",
)
def tool_lost_execute_bit():
    """The project came as a zip file, and its helper script is no longer executable."""
    files = {"tools/dedupe": b'#!/bin/sh\nsort -u "$1"\n', "reads.txt": b"ACGT\nTTGA\nACGT\n"}
    executable = {"wrapper": after("chmod 755 tools/dedupe")}
    return pair(BARE, "cluster_reads", files=files, works=executable)


@failure(
    "https://github.com/RobotLocomotion/spartan/issues/369",
    "",
    signal=SIGBUS,
    culprit=("/dev/shm|shared memory",),
    cure=r"shm.size|ipc\W+host|remount|(enlarge|larger|increase|raise).*(shm|shared memory)",
)
def small_shared_memory():
    """/dev/shm has a container's 64 MiB, less than the batch that the program puts there."""

    def shared(size):
        return {"wrapper": wrapper("mount", "tmpfs", f"size={size}", "/dev/shm")}

    return pair(TOOLS, "share_batch", works=shared("1g"), fails=shared("64m"))


@innocent(
    "https://github.com/yifang000/QADD/issues/3",
    "attempted relative import with no known parent package",
)
def relative_import_in_script():
    """The user's script imports its neighbour with a leading dot, as only a package may."""
    settings = {"settings.py": b"EPOCHS = 3\n"}
    plain = b'from settings import EPOCHS\n\nprint("training for", EPOCHS, "epochs")\n'
    before = {"files": {**settings, "main.py": plain}}
    return pair(TOOLS, "start_training", files=settings, works=before)


@innocent("https://github.com/ashwin-pajankar/Python-OpenCV3/issues/9", "!_src.empty()")
def image_path_mistyped():
    """The user mistyped the image's name, and OpenCV's imread answers with None."""
    return pair(
        VISION,
        "grey_photo",
        files={"photos/harbour.ppm": b"P6\n2 2\n255\n" + bytes(12)},
        works={"arguments": ("photos/harbour.ppm",)},
        fails={"arguments": ("photos/habour.ppm",)},
    )


@innocent("https://github.com/basujindal/stable-diffusion/issues/2", "File name too long")
def prompt_as_file_name():
    """The program names its output after the whole prompt, however long that is."""
    short = "a lighthouse at dusk"
    long = short + " with soft light and fine detail in the manner of an old engraving" * 4
    return pair(TOOLS, "save_sample", works={"arguments": (short,)}, fails={"arguments": (long,)})


@innocent(
    "https://github.com/Roytsai27/Dual-Attentive-Tree-aware-Embedding/issues/3",
    "Can only use .dt accessor with datetimelike values",
)
def column_is_not_all_dates():
    """One row of the user's table has no date, so pandas leaves the column as text."""
    table = b"day,amount\n2024-03-01,5\n2024-04-02,7\n"
    return pair(
        TABLES,
        "monthly_orders",
        works={"files": {"orders.csv": table}},
        fails={"files": {"orders.csv": table + b"total,12\n"}},
    )


@innocent("https://github.com/ageron/handson-ml/issues/540", "'add_ratio'")
def pickled_function_of_another_script():
    """The saved steps refer to a function of the training script, which this script lacks."""

    def saved(code):
        save = f"import joblib, math\n{code}\njoblib.dump(steps, 'saved')"
        return {"files": {"steps.joblib": saved_on_laptop(LEARNING, save, "saved")}}

    own = "def add_ratio(value): return value / 2\nsteps = [math.sqrt, add_ratio]"
    return pair(LEARNING, "apply_steps", works=saved("steps = [math.sqrt]"), fails=saved(own))
