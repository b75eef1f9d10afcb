# What the scripts share. Sourced, not run.
# shellcheck shell=bash disable=SC2034 # The scripts that source this use its variables.

root=$(CDPATH='' cd -- "$(dirname -- "$(readlink -f -- "${BASH_SOURCE[0]}")")/.." && pwd)
build_dir=${BERT_SQUAD_BUILD_DIR:-$root/build}
program=$root/bert-squad # An installation has this link.
[[ -L $program ]] || program=$build_dir/bert-squad
program=${BERT_SQUAD:-$program}

say() {
  printf '%s: %s\n' "${0##*/}" "$*" >&2
}

# fail STATUS MESSAGE. As in bert-squad, 2 is bad usage or input and 1 is any other failure.
fail() {
  say "${@:2}"
  exit "$1"
}

# A script's manual is the comment that opens it.
usage() {
  sed -n '2,/^[^#]/s/^# \{0,1\}//p' "$0"
}

bad_usage() {
  say "$*"
  usage >&2
  exit 2
}

exit_if_help() {
  if [[ ${1-} == -h || ${1-} == --help ]]; then
    usage
    exit 0
  fi
}

has_command() {
  command -v "$1" >/dev/null
}

has_gpu() {
  [[ $(nvidia-smi --list-gpus 2>/dev/null) == GPU* ]]
}

# require NEED:PACKAGE... installs the Debian package of each need that is not met. A need is a
# command, or a library's NAME.pc, NAME.h or NAME.so.N, so what was installed in another way counts.
require() {
  local pair need missing=()
  for pair in "$@"; do
    need=${pair%:*}
    case $need in
      *.pc) pkg-config --exists "${need%.pc}" 2>/dev/null ;;
      *.h) cc -E -x c -include "$need" /dev/null &>/dev/null ;;
      lib*.so.*) [[ $(PATH=$PATH:/sbin ldconfig -p 2>/dev/null) == *"$need "* ]] ;;
      *) has_command "$need" ;;
    esac || missing+=("${pair#*:}")
  done
  ((${#missing[@]} == 0)) || install_packages "${missing[@]}"
}

install_packages() {
  local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq)
  has_command apt-get ||
    fail 1 "these Debian packages are missing: $*." \
      "This system has no apt-get: install its own equivalents, then run this again."
  if (($(id -u) != 0)); then
    has_command sudo ||
      fail 1 "packages are missing and there is no sudo. As root, run: apt-get install $*"
    apt=(sudo "${apt[@]}")
  fi
  say "installing missing packages: $*"
  # One unreachable third-party source fails the update, yet rarely matters to the install.
  "${apt[@]}" update >&2 || say "the package lists could not all be updated"
  "${apt[@]}" install --yes "$@" >/dev/null ||
    fail 1 "could not install the packages. As root, run: apt-get install $*"
}
