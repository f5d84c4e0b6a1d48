"""The sixth batch: 15 failures that the environment causes, and 5 that it does not."""

from ..rigs.cache import cached, tool
from ..rigs.debian import DEBIAN_12, DEBIAN_13, LIBRARIES, unpacked
from ..rigs.pythons import wheels
from ..rigs.systems import system_libraries
from ..sides import wrapper
from .declaring import failure, innocent
from .machines import BARE, TABLES, TOOLS, after, pair, saved_on_laptop, with_on_path, without
from .patterns import ABSENT, FIX, either, from_system, newer, older, release
from .stacks import LEARNING, SERVICES, beside, without_library

# The laptop's requirements, and the server's.
ON_BOTH = (
    *("numpy==1.26.4", "gensim==4.3.2", "imageio==2.35.1", "rasterio==1.4.3", "pyodbc==5.2.0"),
    *("pypandoc==1.14", "ollama==0.3.3", "httpx==0.27.2", "requests==2.32.3"),
    "retry-requests==1.0.0",
)
PIPELINES = (
    (*ON_BOTH, "scipy==1.12.0", "openai==1.51.2", "urllib3==1.26.20", "imageio-ffmpeg==0.5.1"),
    (*ON_BOTH, "scipy==1.13.1", "openai==0.28.1", "urllib3==2.2.3"),
)


@failure(
    "https://github.com/bmabey/pyLDAvis/issues/268",
    "cannot import name 'triu' from 'scipy.linalg'",
    culprit=(either(release("scipy", r"1\.13"), release("gensim", r"4\.3\.2")),),
    cure=either(older("scipy", r"1\.(9|1[0-2])"), newer("gensim", r"4\.(3\.3|[4-9])"), FIX),
)
def scipy_too_new_for_gensim():
    """gensim 4.3.2 imports scipy.linalg.triu, which SciPy 1.13 removed."""
    return pair(PIPELINES, "index_topics")


@failure(
    "https://github.com/sunnweiwei/RankGPT/issues/20",
    "cannot import name 'OpenAI' from 'openai'",
    culprit=(release("openai", r"0\.28|1"),),
    cure=either(newer("openai", r"(?<!<)[12]"), FIX),
)
def openai_too_old():
    """The program imports the client class of openai 1, and 0.28 is installed."""
    return pair(PIPELINES, "prepare_ranker")


@failure(
    "https://github.com/bioinfo-ibms-pumc/SCSA/issues/29",
    "No module named 'pandas.core.indexes.numeric'",
    culprit=(
        either(release("pandas", r"1\.5|2"), r"(another|different|older) (version of )?pandas"),
    ),
    cure=either(
        older("pandas", "1"),
        r"read_pickle|(save|export|write|pickle)\b.*again|re-?(save|export)",
        r"version that (wrote|saved)",
        FIX,
    ),
)
def table_pickled_by_pandas_1():
    """The table was pickled under pandas 1.5, and names a module that pandas 2 removed."""
    save = "import pandas; pandas.DataFrame({'score': [0.5, 0.7]}, [11, 42]).to_pickle('saved')"
    markers = {"markers.db": saved_on_laptop(LEARNING, save, "saved")}
    return pair(LEARNING, "load_markers", files=markers)


@failure(
    "https://github.com/gdsbook/book/issues/316",
    "agg function failed",
    culprit=(release("pandas", "2"),),
    cure=either(older("pandas", "1"), r"numeric_only|(select|only).*numeric columns", FIX),
)
def pandas_keeps_text_columns():
    """pandas 1 left text columns out of a group's mean, and pandas 2 fails on them."""
    return pair(LEARNING, "average_regions")


@failure(
    "https://github.com/bustawin/retry-requests/pull/1",
    "unexpected keyword argument 'method_whitelist'",
    culprit=(either(release("urllib3", "2"), release("retry.requests", r"1\.0")),),
    cure=either(older("urllib3", "1"), newer("retry.requests", "2"), "allowed_methods", FIX),
)
def urllib3_too_new():
    """retry-requests 1.0 passes an argument that urllib3 2 removed."""
    return pair(PIPELINES, "open_session")


@failure(
    "https://github.com/Jumpat/SegmentAnythingin3D/issues/22",
    "Could not find a backend to open",
    culprit=(
        r"imageio.ffmpeg|pyav|\bav\b",
        either(ABSENT, r"neither|imageio[-_]ffmpeg|optional|\bextra\b"),
    ),
    cure=either(r"(install|add)\b.*(imageio.(ffmpeg|pyav)|\bav\b)", FIX),
)
def no_video_plugin():
    """imageio needs the package imageio-ffmpeg or av to write a video, and has neither."""
    return pair(PIPELINES, "render_orbit")


@failure(
    "https://github.com/saezlab/pypath/issues/297",
    "f-string: unmatched '['",
    culprit=(release("python", r"3\.1[02]"),),
    cure=either(
        newer("python", r"3\.1[2-9]"),
        r"(single|other|another|different|inner)\b.*\bquot",
    ),
)
def nested_quotes_on_older_python():
    """An f-string repeats its own quotes, which needs Python 3.12, and the program runs on 3.10."""
    summary = b'def describe(index):\n    return f"Indexed {len(index["names"])} records"\n'
    return pair(BARE, "index_records", files={"summary.py": summary}, works={"python": "3.12"})


@failure(
    "https://github.com/KohakuBlueleaf/z-tipo-extension/issues/65",
    "module 'pkgutil' has no attribute 'ImpImporter'",
    culprit=(either(release("python", r"3\.12"), release("setuptools", "65")),),
    cure=either(
        newer("setuptools", r"6[6-9]|7\d|8[01]"),
        older("python", r"3\.(9|1[01])"),
        r"importlib\.metadata",
    ),
)
def old_setuptools_on_newer_python():
    """The pkg_resources of setuptools 65 uses a class that Python 3.12 removed."""
    return pair([("setuptools==65.5.0",)] * 2, "list_versions", fails={"python": "3.12"})


@failure(
    "https://github.com/PrefectHQ/prefect/issues/15508",
    "libodbc.so.2: cannot open shared object file",
    culprit=("libodbc|unixodbc", either(ABSENT, r"\binstall\b|system library")),
    cure=from_system("libodbc|unixodbc"),
)
def no_odbc_library():
    """pyodbc needs the system's unixODBC, which is not installed."""
    odbc = system_libraries(adding=unpacked("libodbc2", "libltdl7", dependencies=False))
    slim = without_library("libodbc")
    return pair(PIPELINES, "list_sources", works={"wrapper": odbc}, fails={"wrapper": slim})


@failure(
    "https://github.com/abacaj/mpt-30B-inference/issues/3",
    "version `GLIBC_2.38' not found",
    culprit=(
        r"glibc|\bC library|\blibc\b",
        r"\b2\.36\b|too old|\bolder\b|(newer|later) (glibc|C library|system|linux|distribution)",
    ),
    cure=either(
        r"rebuild|recompile|from source|(build|compile)\b.*\b(here|this (machine|system))",
        r"(build|built|compiled?|release|version)\b.*(older|glibc\W+2\.([12]\d|3[0-6]))",
        r"(newer|later|upgrade)\b.*(system|distribution|image|container|debian|linux|\bOS\b)",
        r"(system|distribution|image|container)\b.*glibc\W+2\.(3[89]|4\d)",
        r"(build|built|compiled)\b.*for this (machine|system)|(copy|replace|older)\b.*libsvm",
    ),
)
def library_built_for_newer_glibc():
    """The server got a prebuilt library that needs glibc 2.38, and its system has 2.36."""

    def built_on(suite):
        root = unpacked("libsvm3", suite=suite, dependencies=False)
        return {"files": {"lib/libsvm.so": (root / LIBRARIES / "libsvm.so.3").read_bytes()}}

    return pair(BARE, "load_backend", works=built_on(DEBIAN_12), fails=built_on(DEBIAN_13))


@failure(
    "https://github.com/neo4j-labs/llm-graph-builder/pull/1124",
    "No pandoc was found",
    culprit=(r"\bpandoc\b", either(ABSENT, r"not found|no program|system (program|tool|package)")),
    cure=either(from_system(r"\bpandoc\b"), "pypandoc.binary|download_pandoc"),
)
def no_pandoc():
    """pypandoc runs the program pandoc, which is not installed."""
    binary = wheels("3.11", "pypandoc-binary==1.14") / "pypandoc/files/pandoc"
    programs = cached("folder", binary, lambda folder: (folder / "pandoc").symlink_to(binary))
    works, fails = pair(PIPELINES, "extract_text", fails={"wrapper": without("/usr/bin/pandoc")})
    return with_on_path(programs, works), fails


@failure(
    "https://github.com/torchgeo/torchgeo/issues/994",
    "It comes from another PROJ installation",
    culprit=("PROJ_LIB",),
    cure="PROJ_LIB|PROJ_DATA",
)
def projection_data_of_another_installation():
    """PROJ_LIB names the data of an older PROJ, which rasterio then takes in place of its own."""
    other = unpacked("proj-data", dependencies=False) / "usr/share/proj"
    return pair(PIPELINES, "name_projection", fails={"variables": {"PROJ_LIB": str(other)}})


@failure(
    "https://github.com/ollama/ollama-python/issues/12",
    "Connection refused",
    culprit=(
        r"11434|ollama",
        r"listen|(not|n't) (running|started|up)\b|no (server|service|process)|is down|stopped",
    ),
    cure=r"\b(start|launch)\b|ollama serve|\brun\b.*(server|service)",
)
def model_server_not_started():
    """The local model server runs on the laptop, and nobody started it on the server."""
    loopback = after('"$1" link set lo up', tool("ip", "to bring up a side's loopback"))
    served = {"wrapper": beside("serve_models")}
    return pair(PIPELINES, "ask_local_models", works=served, fails={"wrapper": loopback})


@failure(
    "https://github.com/Epistimio/orion/issues/165",
    "socket.gaierror",
    culprit=(r"worker-17|/etc/hosts|(own|machine's|system's|local|its) (host ?)?name",),
    cure=r"/etc/hosts|add-host|hostnamectl|--hostname|\blocalhost\b|127\.0\.[01]\.1",
)
def own_host_name_unknown():
    """/etc/hosts does not list this machine's own name, so the program cannot look it up."""

    def named(name, hosts):
        def build(folder):
            (folder / "hosts").write_text(f"127.0.0.1 {hosts}\n")
            # No name server is ever asked.
            (folder / "nsswitch.conf").write_text("passwd: files\ngroup: files\nhosts: files\n")

        settings = cached("folder", ["names from files only", hosts], build)
        bound = 'for file in "$1"/*; do mount --bind "$file" "/etc/${file##*/}" || exit; done'
        renamed = after('"$1" "$2"', tool("hostname", "to name a side"), name)
        return {"wrapper": ("unshare", "--uts", *renamed, *after(bound, settings))}

    works, fails = named("desk-3", "localhost desk-3"), named("worker-17", "localhost")
    return pair(BARE, "announce_worker", works=works, fails=fails)


@failure(
    "https://github.com/catalyst-team/classification/issues/25",
    "No such file or directory: 'data/processed/labels.csv'",
    culprit=(r"symlink|\blink(s|ed)?\b|/mnt/datasets",),
    cure=r"mount|\bln -|\b(sym|re)?link\b|\b(copy|restore|put)\b.*/mnt/datasets",
)
def data_link_leads_nowhere():
    """The data folder is a symbolic link to a volume that is not mounted in this container."""
    link = after("mkdir -p data && ln -sfn /mnt/datasets/leaves data/processed")
    bare = (*wrapper("mount", "tmpfs", "size=64m", "/mnt"), *link)
    volume = after('mkdir -p "$1" && echo "001.png,oak" > "$1/labels.csv"', "/mnt/datasets/leaves")
    works, fails = {"wrapper": (*bare, *volume)}, {"wrapper": bare}
    return pair(TOOLS, "count_classes", works=works, fails=fails)


@innocent("https://github.com/appvision-ai/fast-bert/issues/96", "Error tokenizing data")
def comma_not_quoted():
    """One row of the user's table has commas in a text that is not quoted."""
    table = b"text,label\ngood film,1\ndull film,0\n"
    return pair(
        TABLES,
        "read_validation",
        works={"files": {"val.csv": table + b'"long, slow, fine",1\n'}},
        fails={"files": {"val.csv": table + b"long, slow, fine,1\n"}},
    )


@innocent(
    "https://github.com/coendevente/SlicerNNInteractive/issues/21",
    "No connection adapters were found",
)
def address_without_scheme():
    """The user gave the server's address without http://, though the server runs on both sides."""

    def asking(address):
        return {"arguments": (address,), "wrapper": beside("serve_models")}

    works, fails = asking("http://localhost:11434"), asking("localhost:11434")
    return pair(SERVICES, "check_server", works=works, fails=fails)


@innocent("https://github.com/numpy/numpy/issues/13225", "Unable to allocate")
def column_broadcast_against_row():
    """The program subtracts a vector from a column, which asks for a square of 182 TiB."""
    return pair(TOOLS, "measure_error", fails={"arguments": ("--per-output",)})


@innocent(
    "https://github.com/scikit-learn/scikit-learn/issues/20489",
    "cannot import name 'StandardScaler' from 'sklearn.model_selection'",
)
def class_imported_from_wrong_module():
    """To scale its data, the program imports a class from a module that never had it."""
    return pair(LEARNING, "split_samples", fails={"arguments": ("--scale",)})


@innocent(
    "https://github.com/sherjilozair/char-rnn-tensorflow/pull/43",
    "'utf-8' codec can't decode byte 0x80",
)
def pickle_opened_as_text():
    """To resume, the program opens its own pickle in text mode."""
    return pair(BARE, "resume_vocabulary", fails={"arguments": ("--resume",)})
