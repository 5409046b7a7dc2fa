# What the scripts in this folder share. It is sourced.

library_packages=(
  clang-22 dpkg-dev libaec-dev libboost-dev libc6-dev libdlpack-dev libfarmhash-dev libflatbuffers-dev libgif-dev libhdf5-dev
  libicu-dev libjpeg62-turbo-dev liblld-22-dev libmlir-22-dev libpng-dev libpolly-22-dev libprotobuf-dev libre2-dev
  libsentencepiece-dev libstdc++-12-dev libzip-dev libzstd-dev lld-22 llvm-22-dev mlir-22-tools
  protobuf-compiler python3-dev zlib1g-dev
)
build_packages=("${library_packages[@]}" ca-certificates ccache cmake graphviz ninja-build python3-venv)
check_packages=(
  binutils clang-format-22 clang-tidy-22 gcc g++ git libgtest-dev llvm-22-tools openmpi-bin python3 qemu-user
)

step() { printf '\n== %s\n' "$*"; }

is_debian_12() { grep -qx 'ID=debian' /etc/os-release && grep -qx 'VERSION_ID="12"' /etc/os-release; } 2>/dev/null

list_missing() {
  local package
  for package in "$@"; do
    dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || echo "$package"
  done
}

# Takes LLVM's folder. Prints nothing if the build can go on.
explain_missing_packages() {
  local missing
  missing=$(list_missing "${library_packages[@]}" | xargs)
  [ -n "$missing" ] && [ -z "${SLUICE_SKIP_INSTALL:-}" ] || return 0
  if is_debian_12; then
    printf 'Sluice needs more packages to build. Run this, then try again:\n  sudo apt-get install %s\n' "$missing"
  elif [ ! -x "$1/bin/mlir-tblgen" ]; then
    printf "Sluice needs your system's equivalents of these Debian packages to build:\n  %s\n" "$missing"
    echo "If LLVM 22 is not in $1, give pip -Ccmake.define.SLUICE_LLVM_ROOT=FOLDER."
  fi
}

# Installs the Debian packages that are missing, or lists them and stops.
install_packages() {
  [ -z "${SLUICE_SKIP_INSTALL:-}" ] || return 0
  local missing as_root=()
  mapfile -t missing < <(list_missing "$@")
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

# make_environment FOLDER REQUIREMENTS
make_environment() {
  cmp -s "$2" "$1/requirements.txt" && return 0
  step "Installing the Python packages of $2 into $1" >&2
  /usr/bin/python3 -m venv --clear "$1"
  "$1/bin/pip" install --quiet --requirement "$2"
  cp "$2" "$1/requirements.txt"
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
