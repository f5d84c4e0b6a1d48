# Sourced by the other scripts. `ensure_venv EXTRAS` goes to the root of the checkout and makes sure
# that .venv holds envprobe with those extras, installing only when pyproject.toml has changed.

root=$(CDPATH='' cd -- "$(dirname -- "$0")/.." && pwd)

find_python() {
    for name in ${PYTHON:-} python3 python python3.14 python3.13 python3.12 python3.11 python3.10; do
        if "$name" -c 'import sys; sys.exit(sys.version_info < (3, 10))' 2>/dev/null; then
            echo "$name"
            return
        fi
    done
    echo "envprobe needs Python 3.10 or newer. Put one on PATH, or name it in PYTHON." >&2
    echo "scripts/standalone fetches one of its own, and runs envprobe with it." >&2
    return 2
}

ensure_venv() {
    cd "$root" || exit 2
    stamp=".venv/installed-${1:-plain}"
    if cmp -s pyproject.toml "$stamp"; then
        return
    fi
    if ! .venv/bin/python -m pip --version >/dev/null 2>&1; then
        python=$(find_python) || exit 2
        if ! "$python" -m venv --clear .venv >&2; then
            echo "Could not make a virtual environment. Debian and Ubuntu need python3-venv." >&2
            exit 2
        fi
    fi
    echo "Installing envprobe into .venv ..." >&2
    .venv/bin/python -m pip install --quiet --disable-pip-version-check \
        --editable ".${1:+[$1]}" >&2 || exit 2
    cp pyproject.toml "$stamp"
}
