# shellcheck shell=bash
# What the scripts share. Sourcing this moves to the top of the checkout.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

export JOBSHELL_PEERS=${JOBSHELL_PEERS:-${XDG_CACHE_HOME:-$HOME/.cache}/jobshell-peers}

as_root() {
    if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# Installs the Debian packages named, and asks for no password if all are there.
install_debian() {
    local present
    present=$(dpkg-query --show --showformat='${db:Status-Status}\n' "$@" 2> /dev/null |
        grep -cx installed) || true
    ((present < $#)) || return 0
    as_root apt-get update -qq
    as_root env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends "$@"
}

build_libraries=(libpmix-dev libevent-dev libhwloc-dev libelf-dev libdw-dev libsodium-dev
    libfmt-dev libtomlplusplus-dev nlohmann-json3-dev)

install_build_dependencies() {
    install_debian g++ cmake ninja-build pkg-config "${build_libraries[@]}" "$@"
}

# Debian has no micromamba, so without one on PATH this takes its makers' release.
provide_micromamba() {
    PATH=$PATH:$JOBSHELL_PEERS/.micromamba
    command -v micromamba > /dev/null && return
    install_debian ca-certificates curl
    local file=$JOBSHELL_PEERS/.micromamba/micromamba machine
    machine=$(uname -m)
    curl --fail --silent --show-error --location --create-dirs --output "$file.part" \
        "https://github.com/mamba-org/micromamba-releases/releases/latest/download/micromamba-linux-${machine/x86_64/64}"
    chmod +x "$file.part"
    mv "$file.part" "$file"
}

# Usage: install_conda FOLDER MICROMAMBA-ARGUMENTS...
install_conda() {
    local prefix=$JOBSHELL_PEERS/$1
    shift
    # A package's record is written last, so an interrupted installation is done again.
    local package=${*: -1}
    compgen -G "$prefix/conda-meta/${package%%=*}-[0-9]*.json" > /dev/null && return
    provide_micromamba
    micromamba create --quiet --yes --prefix "$prefix" --channel conda-forge "$@"
}

# Usage: configure DIRECTORY CMAKE-OPTIONS...
configure() {
    CMAKE_GENERATOR=Ninja cmake --log-level=WARNING -B "$@"
}

# Usage: build DIRECTORY [--target NAME...]
build() {
    cmake --build "$@" --parallel "$(nproc)"
}

# Usage: run_tests DIRECTORY CTEST-OPTIONS...
# Most suites wait more than they compute.
run_tests() {
    ctest --output-on-failure --no-tests=error --parallel "$((2 * $(nproc)))" --test-dir "$@"
}
