# shellcheck shell=bash
# Functions that install a tool if it is missing. Source toolchain.sh first.

as_root() {
  if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

apt_install() {
  local missing=() package
  for package; do
    [ "$(dpkg-query -W -f='${db:Status-Status}' "$package" 2>/dev/null)" = installed ] || missing+=("$package")
  done
  [ ${#missing[@]} -gt 0 ] || return 0
  as_root apt-get update -q
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -q --no-install-recommends "${missing[@]}"
}

# usage: conda_install NAME SPEC...
conda_install() {
  local prefix=$MACHLIFT_TOOLS/$1
  [ ! -e "$prefix.done" ] || return 0
  rm -rf "$prefix"
  if command -v micromamba >/dev/null; then
    micromamba create -y -q -p "$prefix" -c conda-forge "${@:2}"
  else
    apt_install python3-venv ca-certificates
    /usr/bin/python3 -m venv "$MACHLIFT_TOOLS/rattler"
    "$MACHLIFT_TOOLS/rattler/bin/pip" install -q py-rattler
    "$MACHLIFT_TOOLS/rattler/bin/python" -c '
import asyncio, sys, rattler
records = asyncio.run(rattler.solve(["conda-forge"], sys.argv[2:], virtual_packages=rattler.VirtualPackage.detect()))
asyncio.run(rattler.install(records, sys.argv[1], show_progress=False))' "$prefix" "${@:2}"
  fi
  touch "$prefix.done"
}

# A second Rust, in $MACHLIFT_TOOLS/rust-arm64, that has the library for arm64.
install_rust_for_arm64() {
  conda_install rust-arm64 rust 'rust-std-aarch64-unknown-linux-gnu>=1.94'
}
