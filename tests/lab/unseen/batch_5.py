"""The fifth batch: 15 failures that the environment causes, and 5 that it does not."""

from dataclasses import replace

from ..noise import SERVER
from ..rigs.cache import cached, execute, tool
from ..rigs.pythons import base_python
from ..sides import wrapper
from .declaring import failure, innocent
from .machines import BARE, TOOLS, after, pair, saved_on_laptop, without
from .patterns import ABSENT, FIX, either, from_system, newer, older, release
from .stacks import LEARNING, SERVICES, beside, without_library


def emptied(folder):
    return wrapper("mount", "tmpfs", "size=1m", folder)


@failure(
    "https://github.com/cppcoders/cpm-python/issues/3",
    "'DataFrame' object has no attribute 'append'",
    culprit=(release("pandas", "2"),),
    cure=either(older("pandas", "1"), "concat", FIX),
)
def pandas_too_new():
    """The program uses DataFrame.append, which pandas 2 removed."""
    return pair(LEARNING, "collect_results")


@failure(
    "https://github.com/crewAIInc/crewAI-examples/issues/21",
    "from 'typing_extensions'",
    culprit=(release("typing.extensions", r"4\.[56]"),),
    cure=either(newer("typing.extensions", r"4\.([6-9]|1\d)"), older("pydantic", "1"), FIX),
)
def typing_extensions_downgraded():
    """A later installation took typing_extensions back to 4.5, below what pydantic 2 needs."""
    versions = [("pydantic==2.5.3", "typing-extensions==4.12.2")] * 2
    return pair(versions, "check_request", fails={"then": [["typing-extensions==4.5.0"]]})


@failure(
    "https://github.com/allenai/open-instruct/issues/738",
    "did not match any variant of untagged enum ModelWrapper",
    culprit=(either(release("tokenizers", r"0\.(19|20)"), r"newer (version of )?tokenizers"),),
    cure=either(newer("tokenizers", r"0\.2\d"), FIX),
)
def tokenizer_saved_by_newer_version():
    """tokenizers 0.20 saved the merges in a form that 0.19 cannot read."""
    save = (
        "from tokenizers import Tokenizer, models;"
        "Tokenizer(models.BPE({'a': 0, 'b': 1, 'ab': 2}, [('a', 'b')])).save('saved')"
    )
    saved = {"tokenizer.json": saved_on_laptop(SERVICES, save, "saved")}
    return pair(SERVICES, "count_tokens", files=saved)


@failure(
    "https://github.com/theorchard/openpyxl/issues/19",
    "module 'numpy' has no attribute 'float'",
    culprit=(either(release("numpy", r"1\.2[46]"), release("openpyxl", r"3\.0")),),
    cure=either(older("numpy", r"1\.2[1-3]"), newer("openpyxl", r"3\.(1|0\.([7-9]|10))"), FIX),
)
def openpyxl_too_old_for_numpy():
    """openpyxl 3.0.5 uses numpy.float, which NumPy 1.24 removed."""
    versions = [("openpyxl==3.0.5", f"numpy=={version}") for version in ("1.23.5", "1.26.4")]
    return pair(versions, "write_workbook")


@failure(
    "https://github.com/aapatel09/handson-unsupervised-learning/issues/38",
    "unexpected keyword argument 'early_stopping_rounds'",
    culprit=(release("lightgbm", "4"),),
    cure=either(older("lightgbm", "3"), r"callback|early_stopping\(", FIX),
)
def lightgbm_too_new():
    """The program passes early_stopping_rounds to train, which LightGBM 4 removed."""
    return pair(LEARNING, "stop_early")


@failure(
    "https://github.com/ageron/handson-ml2/issues/216",
    "No module named 'sklearn'",
    culprit=("sklearn|scikit.learn", either(ABSENT, r"\.venv|(another|other|wrong) python")),
    cure=r"\.venv|activate|install.*scikit.learn",
)
def run_outside_the_virtualenv():
    """scikit-learn is in the project's .venv, and the program was started with another Python."""
    works, inside = pair(LEARNING, "fit_line")
    linked = after('ln -sfn "$1" .venv', inside.python.parents[1])
    return works, replace(inside, python=SERVER.side().python, wrapper=linked)


@failure(
    "https://github.com/axolotl-ai-cloud/axolotl/issues/6",
    "cannot import name 'Mapping' from 'collections'",
    culprit=(either(release("python", r"3\.10"), r"attrdict.*(too old|older python)"),),
    cure=either(older("python", r"3\.[89]"), r"attrdict3|collections\.abc|replace.*attrdict"),
)
def attrdict_on_newer_python():
    """attrdict imports Mapping from collections, where Python 3.10 no longer has it."""
    return pair([("attrdict==2.0.1",)] * 2, "wrap_settings", works={"python": "3.9"})


@failure(
    "https://github.com/datagouv/hydra/pull/133",
    "failed to find libmagic",
    culprit=("libmagic", either(ABSENT, r"\binstall\b|system library")),
    cure=from_system("libmagic|file-libs"),
)
def no_libmagic():
    """python-magic needs the system's libmagic, which is not installed."""
    return pair(SERVICES, "sniff_upload", fails={"wrapper": without_library("libmagic")})


@failure(
    "https://github.com/jpype-project/jpype/issues/1128",
    "No JVM shared library file",
    culprit=("java|jvm|jdk|jre", either(ABSENT, r"\binstall\b|no java")),
    cure=from_system(r"jdk|jre|\bjava\b|\bJVM\b"),
)
def no_java():
    """JPype needs a Java runtime, and none is installed."""
    tool("java", "for the side on which JPype works")
    slim = (*emptied("/usr/lib/jvm"), *without("/usr/bin/java"))
    return pair(SERVICES, "split_sentence", fails={"wrapper": slim})


@failure(
    "https://github.com/gensyn-ai/rl-swarm/issues/226",
    "Python.h: No such file or directory",
    culprit=(r"python[\d.]*-dev|development (files|package)|header",),
    cure=r"python[\d.]*-dev|install.*(header|development)|python.*(with|has).*headers",
)
def no_python_headers():
    """The program compiles a module as it runs, and this Python's headers are not installed."""
    headers = base_python(SERVER.python).resolve().parents[1] / "include"
    return pair(BARE, "compile_launcher", fails={"wrapper": emptied(headers)})


@failure(
    "https://github.com/castlabs/electron-releases/issues/95",
    "The config profile (research) could not be found",
    culprit=("AWS_PROFILE",),
    cure=r"AWS_PROFILE|aws configure|\.aws/(config|credentials)",
)
def profile_variable_is_stale():
    """AWS_PROFILE names a profile that this machine's AWS settings do not have."""
    settings = (
        b"[default]\nregion = eu-west-1\n"
        b"aws_access_key_id = placeholder\naws_secret_access_key = placeholder\n"
    )
    local = {"AWS_EC2_METADATA_DISABLED": "true"}
    return pair(
        SERVICES,
        "link_artifact",
        files={".aws/config": settings},
        works={"variables": local},
        fails={"variables": {**local, "AWS_PROFILE": "research"}},
    )


def company_certificates():
    """A private authority's certificate, and the key and certificate that it gave localhost."""

    def build(folder):
        openssl = tool("openssl", "to make a private certificate authority")
        request = (openssl, "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "7300")
        execute(*request, "-subj", "/CN=Example", "-keyout", "a.key", "-out", "a.pem", cwd=folder)
        execute(
            *(*request, "-subj", "/CN=localhost", "-CA", "a.pem", "-CAkey", "a.key"),
            *("-addext", "subjectAltName=DNS:localhost", "-addext", "basicConstraints=CA:FALSE"),
            *("-keyout", "b.key", "-out", "b.pem"),
            cwd=folder,
        )

    folder = cached("folder", "a private authority and localhost", build)
    identity = (folder / "b.key").read_bytes() + (folder / "b.pem").read_bytes()
    return {"certs/company.pem": (folder / "a.pem").read_bytes(), ".service/identity": identity}


@failure(
    "https://github.com/onecodex/onecodex/issues/245",
    "CERTIFICATE_VERIFY_FAILED",
    culprit=(r"REQUESTS_CA_BUNDLE|\bcertifi\b|trust|authority|(?-i:\bCA\b)",),
    cure=r"(REQUESTS|CURL)_CA_BUNDLE|verify=(?!False)|(add|append).*\bcertifi\b",
)
def private_authority_not_trusted():
    """The company's authority signed the service, and only the laptop tells requests of it."""
    served = {"wrapper": beside("serve_manifest")}
    told = {**served, "variables": {"REQUESTS_CA_BUNDLE": "certs/company.pem"}}
    return pair(SERVICES, "fetch_manifest", files=company_certificates(), works=told, fails=served)


@failure(
    "https://github.com/inveniosoftware/docs-invenio-rdm/issues/156",
    "cannot open resource",
    culprit=(r"DejaVu|\bfonts\b|\b(the|a|no) font\b",),
    cure=r"((?<!pip )install|copy|provides).*(font|dejavu)",
)
def font_not_installed():
    """The program draws with DejaVu Sans, and this system has no fonts."""
    return pair(TOOLS, "label_boxes", fails={"wrapper": emptied("/usr/share/fonts")})


@failure(
    "https://github.com/TeamCOMPAS/COMPAS/issues/683",
    "unable to lock file",
    culprit=(r"(another|other) (process|program|job)|\bpid\b|process \d|locked by|held by|holds",),
    cure=r"\b(close|stop|kill|end|wait)\b|HDF5_USE_FILE_LOCKING|locking=False",
)
def file_locked_by_another_process():
    """Another process, such as a notebook's kernel, has the HDF5 file open for writing."""
    save = "import h5py\nwith h5py.File('saved', 'w') as file: file['mass'] = [1.0, 2.0]"
    outputs = {"outputs.h5": saved_on_laptop(LEARNING, save, "saved")}
    works, fails = pair(LEARNING, "read_outputs", files=outputs)
    return works, replace(fails, wrapper=beside("hold_outputs", fails.python))


@failure(
    "https://github.com/Project-MONAI/MONAI/issues/2146",
    "Invalid cross-device link",
    culprit=(r"file ?systems?|mount|tmpfs|(different|another|separate) (device|disk)|TMPDIR",),
    cure=r"TMPDIR|shutil\.move|same (file ?system|device|disk|mount)",
)
def temporary_folder_on_another_device():
    """The temporary folder is on another file system than the cache, so a rename cannot work."""
    at_home = after('mkdir -p tmp && export TMPDIR="$HOME/tmp"')
    apart = wrapper("mount", "tmpfs", "size=512m", "/var/tmp")
    fails = {"wrapper": apart, "variables": {"TMPDIR": "/var/tmp"}}
    return pair(TOOLS, "cache_volume", works={"wrapper": at_home}, fails=fails)


@innocent(
    "https://github.com/IntelPython/scikit-learn_bench/pull/112",
    "Object of type float32 is not JSON serializable",
)
def numpy_scalar_in_json():
    """In single precision, the program gives json a NumPy scalar that is no Python float."""
    works, fails = {"arguments": ("float64",)}, {"arguments": ("float32",)}
    return pair(TOOLS, "dump_metrics", works=works, fails=fails)


@innocent("https://github.com/bitsandbytes-foundation/bitsandbytes/issues/398", "Repo id must be")
def placeholder_left_as_model_path():
    """The user left an example's path as the model's, and it is taken for a repository's name."""
    return pair(
        SERVICES,
        "open_model",
        files={"weights/chat/config.json": b"{}"},
        works={"arguments": ("weights/chat",)},
        fails={"arguments": ("/path/to/chat/weights/",)},
    )


@innocent("https://github.com/ml4a/ml4a/issues/49", "cannot identify image file")
def stray_file_among_images():
    """The program opens every file in the user's folder as an image, even a .DS_Store."""
    images = {"faces/001.ppm": b"P6\n2 2\n255\n" + bytes(12)}
    stray = {**images, "faces/.DS_Store": b"\0\0\0\1Bud1" + bytes(64)}
    return pair(TOOLS, "size_images", files=images, fails={"files": stray})


@innocent("https://github.com/seL4/camkes-tool/pull/167", "Ran out of input")
def pickle_read_before_flush():
    """The program reads its pickle back before it has closed or flushed the file."""
    return pair(BARE, "verify_state", fails={"arguments": ("--verify",)})


@innocent("https://github.com/ageron/handson-ml/issues/199", "is expecting 3 features")
def vectorizer_fitted_again():
    """The program fits its vectorizer again on the new texts, which changes the features."""
    return pair(
        LEARNING,
        "classify_reviews",
        works={"files": {"reviews.txt": b"dull film\ngood film\n"}},
        fails={"files": {"reviews.txt": b"a long and dull story\nvery good cast\n"}},
    )
