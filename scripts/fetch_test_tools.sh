#!/usr/bin/env bash
# Usage: scripts/fetch_test_tools.sh TOOLS_DIRECTORY [--release]
#
# Install the servers and programs that tests need in TOOLS_DIRECTORY/bin, without root. A test whose program is
# missing is skipped with the reason; CI treats a skipped test as a failure. --release adds the large
# programs that only tests/release needs.
set -u
mkdir -p "$1/bin"
tools_directory=$(realpath "$1")
PATH=$tools_directory/bin:$PATH

# install_conda_program PROGRAM PACKAGE
install_conda_program() {
  local program=$1 package=$2
  local prefix=$tools_directory/$package
  command -v "$program" >/dev/null && return
  command -v micromamba >/dev/null &&
    micromamba create --yes --quiet --prefix "$prefix" --channel conda-forge "$package" >/dev/null &&
    ln -sf "$prefix"/*bin/"$program" "$tools_directory/bin/" ||
    echo "$program is not installed, so tests that require it will be skipped; install it or micromamba" >&2
}

# install_debian_program PROGRAM PACKAGE
# The dependencies of PACKAGE are not installed, so PROGRAM must run without them.
install_debian_program() {
  local program=$1 package=$2
  local prefix=$tools_directory/$package
  command -v "$program" >/dev/null && return
  [ -d "$prefix" ] || (
    cd "$tools_directory" && apt-get download -qq "$package" &&
      dpkg -x "$package"_*.deb "$package" && rm "$package"_*.deb
  )
  [ -x "$prefix/usr/bin/$program" ] && ln -sf "$prefix/usr/bin/$program" "$tools_directory/bin/" ||
    echo "$program is not installed, so tests that require it will be skipped; install $package" >&2
}

install_conda_program docker-compose docker-compose
install_conda_program kustomize kustomize
install_conda_program mediamtx mediamtx
install_conda_program mosquitto mosquitto
install_conda_program mosquitto_passwd mosquitto
install_debian_program promtool prometheus
install_debian_program prometheus prometheus
if [ "${2-}" = --release ]; then
  install_conda_program etcd etcd
  install_conda_program kube-apiserver kubernetes-server
  install_conda_program kube-controller-manager kubernetes-server
  install_conda_program kubectl kubernetes-client
fi

# A minimal Debian root file system, for the tests that install the service under systemd. Booting it
# requires root.
debian_directory=$tools_directory/debian
if [ ! -d "$debian_directory" ] && [ "$(id -u)" = 0 ] && command -v mmdebstrap >/dev/null; then
  rm -rf "$debian_directory.new"
  mmdebstrap --quiet --variant=minbase --include=systemd,dbus,python3,sudo bookworm "$debian_directory.new" &&
    mv "$debian_directory.new" "$debian_directory"
fi
exit 0
