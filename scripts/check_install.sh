#!/usr/bin/env bash
# Installs the committed project into a new environment, in a path with spaces, and runs the main job.
#
#     scripts/check_install.sh PYTHON WAY...
#
# A WAY is wheel, sdist, git, without-ns3 or lowest, which also runs the tests on the oldest
# versions that pyproject.toml allows. Any output on standard error counts as a failure.
set -euo pipefail
python=$1
shift
repository=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d "${TMPDIR:-/tmp}/wsncosim check.XXXX")
trap 'rm -rf "$work"' EXIT
cd "$work"
export XDG_CACHE_HOME="$work/cache" PIP_CACHE_DIR="${PIP_CACHE_DIR:-$HOME/.cache/pip}"
git clone -q "$repository" source
"$python" -m venv env
pip() { env/bin/python -m pip --quiet "$@"; }

for way in "$@"; do
    backend=ns3
    case $way in
    wheel)
        pip wheel --no-deps --wheel-dir dist ./source
        pip install dist/*.whl
        ;;
    sdist)
        pip install build
        env/bin/python -m build --sdist --outdir dist source >/dev/null
        pip install dist/*.tar.gz
        ;;
    git)
        pip install "git+file://${work// /%20}/source"
        ;;
    lowest)
        sed -n '/^dependencies/,/^test/p' source/pyproject.toml |
            grep -oP '[\w-]+>=[\d.]+' | sed 's/>=/==/' >lowest.txt
        pip install --constraint lowest.txt --editable './source[test]'
        (cd source && ../env/bin/python -m pytest -q -n 2 -W ignore::DeprecationWarning)
        ;;
    without-ns3)
        WSNCOSIM_WITHOUT_NS3=1 pip install ./source
        pip uninstall --yes ns3 cppyy
        backend=ideal
        ;;
    esac
    env/bin/wsncosim run pca-aggregation --out "$way run" --set radio.backend=$backend >output 2>errors
    if [ -s errors ] || [ ! -s "$way run/report.html" ]; then
        cat errors
        exit 1
    fi
    echo "$(env/bin/python --version), $way: $(grep retained_variance output)"
    pip uninstall --yes wsncosim
done
