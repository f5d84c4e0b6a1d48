"""The fourth batch: 15 failures that the environment causes, and 5 that it does not."""

from ..rigs.cache import cached, execute, tool
from ..rigs.pythons import conda
from .declaring import failure, innocent
from .machines import BARE, TOOLS, after, pair, saved_on_laptop, without
from .patterns import ABSENT, FIX, either, from_system, newer, older, release
from .stacks import LEARNING, SERVICES, beside, without_library


@failure(
    "https://github.com/lanpa/tensorboardX/issues/663",
    "Descriptors cannot",
    culprit=(either(release("protobuf", "4"), release("tensorboardX", r"2\.5")),),
    cure=either(
        older("protobuf", r"3\.(19|20)"),
        newer("tensorboardX", r"2\.6"),
        "PROTOCOL_BUFFERS_PYTHON_IMPLEMENTATION",
        FIX,
    ),
)
def protobuf_too_new():
    """tensorboardX 2.5 has generated code that protobuf 4 refuses."""
    both = ("tensorboardX==2.5", "numpy==1.26.4")
    versions = [(*both, f"protobuf=={version}") for version in ("3.20.3", "4.25.5")]
    return pair(versions, "log_scalars")


@failure(
    "https://github.com/navervision/lincir/issues/22",
    "cannot import name 'cached_download'",
    culprit=(release("huggingface.hub", r"0\.26"),),
    cure=either(older("huggingface.hub", r"0\.2[0-5]"), "hf_hub_download", FIX),
)
def hub_client_too_new():
    """The program imports cached_download, which huggingface_hub 0.26 removed."""
    return pair(SERVICES, "locate_pipeline")


@failure(
    "https://github.com/4DVLab/DexGrasp-Anything/issues/7",
    "No module named 'numpy._core",
    culprit=(either(release("numpy", r"1\.25|2"), r"(newer|another) (version of )?numpy"),),
    cure=either(newer("numpy", r"2|1\.26"), r"(save|export|write).*again", FIX),
)
def array_pickled_by_numpy_2():
    """The data was pickled under NumPy 2, and names a module that NumPy 1.25 lacks."""
    versions = (("numpy==2.0.2",), TOOLS[1])
    save = "import numpy, pickle; open('saved', 'wb').write(pickle.dumps(numpy.ones((5, 3))))"
    points = {"points.pkl": saved_on_laptop(versions, save, "saved")}
    return pair(versions, "load_points", files=points)


@failure(
    "https://github.com/muellerberndt/mini-agi/issues/29",
    "Couldn't find a tree builder",
    culprit=("lxml", either(ABSENT, r"install\W+lxml")),
    cure=r"(install|add)\b.*lxml|html\.parser",
)
def no_lxml():
    """The program asks Beautiful Soup for the parser lxml, which is not installed."""
    return pair(SERVICES, "scrape_table")


@failure(
    "https://github.com/FIAP/CURSO_IA_ML/issues/2",
    "unexpected keyword argument 'sparse'",
    culprit=(release("scikit.learn|sklearn", r"1\.[45]"),),
    cure=either(older("scikit.learn", r"1\.[0-3]"), "sparse_output", FIX),
)
def scikit_learn_renamed_argument():
    """The program passes `sparse` to OneHotEncoder, which scikit-learn 1.4 removed."""
    return pair(LEARNING, "encode_towns")


@failure(
    "https://github.com/opencv/opencv/issues/26502",
    "has no attribute 'thinning'",
    culprit=("opencv.contrib.python", "opencv.python.headless"),
    cure=r"(uninstall|remove).*opencv|reinstall.*opencv.contrib|keep (only )?one",
)
def opencv_overwritten():
    """opencv-python-headless was installed over the contrib build, and replaced its cv2."""
    contrib = ("opencv-contrib-python-headless==4.10.0.84", "numpy==1.26.4")
    plain = {"then": [["opencv-python-headless==4.10.0.84"]]}
    return pair([contrib] * 2, "thin_strokes", fails=plain)


@failure(
    "https://github.com/jiaaro/pydub/issues/815",
    "No module named 'pyaudioop'",
    culprit=(either(release("python", r"3\.13"), r"audioop.*(left|removed|dropped)"),),
    cure=either("audioop.lts", older("python", r"3\.1[0-2]")),
)
def audioop_removed():
    """pydub imports audioop, which Python 3.13 no longer has."""
    return pair([("pydub==0.25.1",)] * 2, "measure_loudness", fails={"python": "3.13"})


@failure(
    "https://github.com/lightgbm-org/LightGBM/issues/2223",
    "libgomp.so.1: cannot open shared object file",
    culprit=("libgomp|OpenMP", either(ABSENT, "install|system library")),
    cure=from_system("libgomp|OpenMP"),
)
def no_openmp_runtime():
    """LightGBM needs the system's libgomp, which a slim image lacks."""
    return pair(LEARNING, "boost_trees", fails={"wrapper": without_library("libgomp")})


def solver_library():
    source = """#include <condition_variable>
#include <vector>
void await(std::condition_variable &done, std::unique_lock<std::mutex> &lock) { done.wait(lock); }
extern "C" int count_cells(int side) { return std::vector<int>(side * side).size(); }
"""

    def build(folder):
        (folder / "solver.cpp").write_text(source)
        compiler = tool("g++", "to build a library that needs the system's libstdc++")
        execute(compiler, "-shared", "-fPIC", "solver.cpp", "-o", "built.so", cwd=folder)

    return (cached("folder", source, build) / "built.so").read_bytes()


@failure(
    "https://github.com/ContinuumIO/anaconda-issues/issues/13100",
    "version `GLIBCXX_3.4.",
    culprit=("LD_LIBRARY_PATH",),
    cure=either(r"LD_LIBRARY_PATH|LD_PRELOAD", r"(install|update|upgrade|newer).*libstdc(xx|\+\+)"),
)
def older_libstdcxx_comes_first():
    """LD_LIBRARY_PATH puts an older toolchain's libstdc++ before the system's."""
    toolchain = conda("libstdcxx-ng=9.3.0", dependencies=False)
    return pair(
        BARE,
        "call_solver",
        files={"native/libsolver.so": solver_library()},
        fails={"variables": {"LD_LIBRARY_PATH": str(toolchain / "lib")}},
    )


@failure(
    "https://github.com/mlrun/mlrun/pull/557",
    "Bad git executable",
    culprit=(r"\bgit\b", either(ABSENT, r"not found|no program|\binstall\b")),
    cure=from_system(r"\bgit\b"),
)
def no_git():
    """GitPython needs the program git, which is not installed."""
    return pair(SERVICES, "stamp_run", fails={"wrapper": without("/usr/bin/git")})


@failure(
    "https://github.com/ollama/ollama/issues/6719",
    "503 Service Unavailable",
    culprit=("http_proxy|no_proxy",),
    cure=r"no_proxy|(unset|-u|remove|without).*http_proxy|trust_env",
)
def proxy_takes_local_requests():
    """http_proxy is set without no_proxy, so requests for the local server go to the proxy."""
    served = {"wrapper": beside("serve_models")}
    proxied = {**served, "variables": {"http_proxy": "http://127.0.0.1:3128"}}
    return pair(TOOLS, "list_models", works=served, fails=proxied)


@failure(
    "https://github.com/MouseLand/cellpose/issues/24",
    "Read-only file system",
    culprit=("models", r"read.only|\bro\b", "mount|volume|writable|(cannot|can't|may not) write"),
    cure=r"mount|writable|\brw\b|(another|other|different) (folder|directory|place)|elsewhere",
)
def models_on_read_only_mount():
    """The folder where the program keeps its weights is mounted read-only."""
    frozen = after("mount --bind models models && mount -o remount,bind,ro models")
    files = {"models/index.txt": b"nuclei\n"}
    return pair(TOOLS, "keep_weights", files=files, fails={"wrapper": frozen})


@failure(
    "https://github.com/harry0703/MoneyPrinterTurbo/issues/196",
    "Cannot find an appropriate cached snapshot folder",
    culprit=(
        r"speech-small|\.cache/huggingface|HF_HOME|HF_HUB_CACHE|(hugging ?face|hub)\S* cache",
    ),
    cure=r"download|copy|HF_HOME|HF_HUB_CACHE|local_files_only",
)
def model_not_in_cache():
    """The program works offline, and the model was never downloaded on this machine."""
    model, commit = ".cache/huggingface/hub/models--example-lab--speech-small", "5c" * 20
    cache = {
        f"{model}/refs/main": commit.encode(),
        f"{model}/snapshots/{commit}/config.json": b"{}",
    }
    return pair(SERVICES, "find_snapshot", works={"files": cache})


@failure(
    "https://github.com/Megvii-BaseDetection/YOLOX/issues/88",
    "current limit exceeds maximum limit",
    culprit=(r"\b4,?096\b|\bhard\b", "open files|nofile|descriptors|ulimit -[HS]?n"),
    cure=r"ulimit -H?n|nofile|limits\.conf|(raise|increase).*hard|(ask for|request) (less|at most)",
)
def low_hard_limit():
    """The program raises its limit of open files to 8192, above this machine's hard limit."""
    return pair(
        BARE,
        "prepare_loader",
        works={"wrapper": ("prlimit", "--nofile=1024:16384")},
        fails={"wrapper": ("prlimit", "--nofile=1024:4096")},
    )


@failure(
    "https://github.com/facebookresearch/detectron2/issues/91",
    "Address already in use",
    culprit=(
        r"29500|\bport\b",
        r"(another|other) (process|program|job)|\bpid\b|process \d|listen|taken|held|holds|used by",
    ),
    cure=r"(another|other|different|free) port|\b(stop|kill|end|wait)\b|change.*port",
)
def port_held_by_another_job():
    """Another job on this machine listens on the port that the program wants."""
    return pair(BARE, "open_rendezvous", fails={"wrapper": beside("hold_rendezvous")})


@innocent("https://github.com/RossiyaSegodnya/ria_news_dataset/issues/4", "Extra data: line 2")
def json_lines_read_as_json():
    """The user's data has one JSON object a line, and the program reads it as one document."""
    first, second = b'{"text": "Name a river."}', b'{"text": "Add 2 and 3."}'
    return pair(
        TOOLS,
        "count_prompts",
        works={"files": {"prompts.json": b"[%s, %s]\n" % (first, second)}},
        fails={"files": {"prompts.json": b"%s\n%s\n" % (first, second)}},
    )


@innocent(
    "https://github.com/SigProfilerSuite/SigProfilerExtractor/issues/121",
    "finished its bootstrapping phase",
)
def workers_without_main_guard():
    """The program spawns workers from its top level, which each worker then runs again."""
    return pair(BARE, "square_in_workers", works={"arguments": ("0",)}, fails={"arguments": ("1",)})


@innocent(
    "https://github.com/rasbt/LLMs-from-scratch/issues/286", "'module' object is not callable"
)
def module_called_as_function():
    """To show progress, the program calls the module tqdm and not the class in it."""
    return pair(TOOLS, "score_answers", fails={"arguments": ("--progress",)})


@innocent(
    "https://github.com/CellCognition/cecog/issues/189",
    "unable to truncate a file which is already open",
)
def output_is_the_open_input():
    """The user gave as the output the HDF5 file that the program still has open for reading."""
    works, fails = {"arguments": ("classes.h5",)}, {"arguments": ("cells.h5",)}
    return pair(LEARNING, "rewrite_classes", works=works, fails=fails)


@innocent("https://github.com/madmaze/pytesseract/pull/223", "Too many open files")
def descriptors_leaked():
    """The program leaks a descriptor for each frame, under the same usual limit on both sides."""

    def frames(count):
        return {"arguments": (str(count),), "wrapper": ("prlimit", "--nofile=1024:")}

    return pair(BARE, "spool_frames", works=frames(200), fails=frames(90_000))
