# shellcheck shell=bash
# What the packaging scripts share: a compiler from conda-forge that builds against glibc 2.17.
# shellcheck source=scripts/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

# Usage: use_toolchain x86_64|aarch64|ppc64le
# Sets arch, triplet, sysroot, toolchain, and `libraries`: where package-libraries installs.
use_toolchain() {
    arch=${1:-}
    toolchain=$JOBSHELL_PEERS/.toolchain-$arch
    case $arch in
    x86_64)
        triplet=x86_64-conda-linux-gnu
        install_conda ".toolchain-$arch" sysroot_linux-64=2.17 gxx_impl_linux-64=14.3
        ;;
    aarch64 | ppc64le)
        triplet=${arch/ppc/powerpc}-conda-linux-gnu
        install_conda ".toolchain-$arch" "gcc_bootstrap_linux-$arch=13.4" # has its own sysroot
        ;;
    *)
        echo "usage: $0 x86_64|aarch64|ppc64le" >&2
        exit 2
        ;;
    esac
    # shellcheck disable=SC2034
    sysroot=$toolchain/$triplet/sysroot libraries=$JOBSHELL_PEERS/.libraries-$arch
    PATH=$PATH:$toolchain/bin
}
