#!/bin/sh
# Create .venv in the current directory, unless it already runs a supported Python.
#
# Usage: create-venv.sh [PYTHON]
# With PYTHON, an existing .venv is kept only if it has the same minor version.
set -eu

minimum=$(cat .python-version)
requested=${1:-}

# Print the absolute path of interpreter $1. Fail if it does not run or is older than $minimum.
get_executable() {
    "$1" -c 'import sys
if sys.version_info < tuple(map(int, sys.argv[1].split("."))):
    sys.exit(1)
print(sys.executable)' "$minimum" 2>/dev/null
}

get_version() {
    "$1" -c 'import sys; print(sys.version_info[:2])'
}

# Like get_executable, for pyenv's shims too. They fail here if pyenv lacks the version in
# .python-version, but run pyenv's global version from any other directory.
resolve_python() {
    get_executable "$1" || (cd / && get_executable "$1")
}

# Print the first supported interpreter on PATH. The version in .python-version is preferred,
# because every optional dependency has a wheel for it.
find_python() (
    IFS=:
    for name in "python$minimum" python3 python3.15 python; do
        for directory in $PATH; do
            resolve_python "$directory/$name" && return
        done
    done
    return 1
)

fail() {
    echo "$1 Install Python $minimum, or run: make PYTHON=/path/to/python$minimum" >&2
    exit 1
}

if [ -n "$requested" ]; then
    python=$(resolve_python "$requested") ||
        fail "PYTHON=$requested does not run, or is older than Python $minimum."
fi

if get_executable .venv/bin/python >/dev/null &&
    { [ -z "$requested" ] || [ "$(get_version "$python")" = "$(get_version .venv/bin/python)" ]; }
then
    # An environment that uv created has no pip.
    [ -e .venv/bin/pip3 ] || .venv/bin/python -m ensurepip --default-pip >/dev/null
    exit
fi

if [ -z "$requested" ]; then
    python=$(find_python) || fail "flowps requires Python $minimum or later, and PATH has none."
fi
[ ! -e .venv ] || echo "Replacing .venv, which was created with another Python."
echo "Creating .venv with $python"
"$python" -m venv --clear .venv
