#!/bin/sh
# Collect the wheels, the units and a Python interpreter for install.sh in a directory: bundle.sh DIR
# Run it where pip can download, on the processor architecture of the target machine.
set -eu
[ $# = 1 ] || { echo "usage: $0 DIR" >&2; exit 2; }
project_directory=$(dirname "$(dirname "$(realpath "$0")")")
python=${PYTHON:-python3.15}
python_prefix=$("$python" -c 'import sys; sys.version_info[:2] == (3, 15) and print(sys.base_prefix)') || true
[ -n "$python_prefix" ] || {
  echo "error: $python is not Python 3.15; run 'uv python install 3.15', or set PYTHON to its path" >&2
  exit 2
}

mkdir -p "$1/models"
rm -rf "$1/wheels" "$1/python"
"$python" -m pip wheel --quiet --wheel-dir "$1/wheels" --constraint "$project_directory/constraints.txt" \
  "$project_directory" pip

# An interpreter outside the system's prefixes is copied: the units cannot read /home, and its owner could
# modify or remove it.
case $python_prefix in /usr | /usr/local) ;; *)
  mkdir "$1/python"
  tar --create --directory "$python_prefix" --exclude 'site-packages/*' --exclude '*.a' bin/python3.15 lib |
    tar --extract --directory "$1/python"
  ;;
esac
cp -r "$project_directory/systemd/facestream"* "$project_directory/systemd/install.sh" \
  "$project_directory/config/facestream.yaml" "$1"
echo "Now run: sudo $1/install.sh"
