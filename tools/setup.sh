# What tools/quickstart and tools/check share. It is sourced, from the root of the checkout.

build_packages=(
  ca-certificates ccache clang-22 cmake libc6-dev libfarmhash-dev libgif-dev libicu-dev libjpeg62-turbo-dev
  liblld-22-dev libmlir-22-dev libpng-dev libprotobuf-dev libre2-dev libstdc++-12-dev libzstd-dev lld-22
  llvm-22-dev mlir-22-tools ninja-build protobuf-compiler zlib1g-dev
)
check_packages=(
  binutils clang-format-22 clang-tidy-22 gcc g++ libgtest-dev llvm-22-tools openmpi-bin python3 python3-venv
)

step() { printf '\n== %s\n' "$*"; }

is_debian_12() { grep -qx 'ID=debian' /etc/os-release && grep -qx 'VERSION_ID="12"' /etc/os-release; } 2>/dev/null

# Installs the Debian packages that are missing, or lists them and stops.
install_packages() {
  [ -z "${SLUICE_SKIP_INSTALL:-}" ] || return 0
  local missing=() as_root=() package
  for package in "$@"; do
    dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || missing+=("$package")
  done
  [ ${#missing[@]} -gt 0 ] || return 0

  if ! is_debian_12; then
    echo "This is not Debian 12, so nothing is installed. Install your system's equivalents of these packages:" >&2
    echo "  ${missing[*]}" >&2
    echo "Then run this again with SLUICE_SKIP_INSTALL=1, and with SLUICE_LLVM_ROOT if LLVM is not in /usr/lib/llvm-22." >&2
    exit 1
  fi
  if [ "$(id -u)" != 0 ]; then
    if ! sudo -n true 2>/dev/null; then
      echo "Packages are missing, and installing them needs root. Run this, then try again:" >&2
      echo "  sudo apt-get update && sudo apt-get install --no-install-recommends ${missing[*]}" >&2
      exit 1
    fi
    as_root=(sudo -n)
  fi
  step "Installing ${missing[*]}"
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
}

# configure FOLDER [CMAKE FLAG]...
configure() {
  local folder=$1
  shift
  mkdir -p "$folder"
  if ! cmake -S . -B "$folder" -G Ninja ${SLUICE_LLVM_ROOT:+"-DSLUICE_LLVM_ROOT=$SLUICE_LLVM_ROOT"} "$@" \
    >"$folder/configure.log" 2>&1; then
    cat "$folder/configure.log" >&2
    exit 1
  fi
}
