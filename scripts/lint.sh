#!/usr/bin/env bash
# Usage: lint.sh [format] [shell] [python] [c] [cuda]
#
# Runs the named linters, or all of them, on the files that git does not ignore. It installs the
# ones that are missing: Debian's packages, and Python's into build/lint/venv/.
#
#   format  clang-format on C and CUDA
#   shell   shellcheck
#   python  ruff on all Python, mypy on all but the tests'
#   c       clang-tidy on C
#   cuda    clang-tidy on CUDA
set -euo pipefail
source "$(dirname -- "$(readlink -f -- "$0")")/common.sh"
exit_if_help "${1-}"

lint_dir=$(realpath --canonicalize-missing -- "$build_dir/lint")
venv=$lint_dir/venv
cd "$root"

files() {
  git ls-files -z --cached --others --exclude-standard -- "$@"
}

install_in_venv() {
  if [[ ! -x $venv/bin/pip ]]; then
    python3 -c 'import ensurepip' 2>/dev/null || install_packages python3-venv
    python3 -m venv "$venv" || return
  fi
  "$venv/bin/pip" install --quiet --disable-pip-version-check "$@"
}

lint_format() {
  require clang-format:clang-format
  files '*.c' '*.h' '*.cu' '*.cuh' | xargs -0 clang-format --dry-run --Werror
}

# tidy EXECUTABLE OPTION... checks each file named on stdin.
tidy() {
  xargs -0 -P "$(nproc)" -I {} "$1" --quiet {} "${@:2}" 2>&1 | sed -u '/ warnings\? generated/d'
}

lint_c() {
  require clang-tidy:clang-tidy
  BERT_SQUAD_BUILD_DIR=$lint_dir scripts/build.sh --cpu --tests --configure \
    -DCMAKE_DISABLE_PRECOMPILE_HEADERS=ON || return
  files '*.c' | tidy clang-tidy -p "$lint_dir"
}

# Debian 12's clang-tidy cannot parse CUDA 13's headers, so a newer one reads these files.
lint_cuda() {
  local nvcc skipped=(
    # C++ habits that code sharing its headers and style with C does not follow
    -misc-const-correctness -misc-include-cleaner -misc-non-private-member-variables-in-classes
    -misc-use-anonymous-namespace -misc-use-internal-linkage -performance-enum-size
    -bugprone-multi-level-implicit-pointer-conversion
    # What kernels are made of: ints from threadIdx, lane masks, PTX, and halves copied as bits
    -bugprone-narrowing-conversions -bugprone-signed-bitwise -portability-no-assembler
    -bugprone-undefined-memory-manipulation
  )
  nvcc=$(command -v nvcc) || fail 1 "nvcc is not on PATH, and clang-tidy needs its headers"
  install_in_venv clang-tidy==23.1.7 || return
  # As Hopper's device code, which leaves the fewest lines behind an #if.
  files '*.cu' | tidy "$venv/bin/clang-tidy" --checks="$(printf '%s,' "${skipped[@]}")" -- \
    -xcuda -std=c++17 -I. --cuda-device-only --cuda-gpu-arch=sm_90a -nocudalib \
    --cuda-path="$(dirname -- "$(readlink -f -- "$nvcc")")/.." -Wno-unknown-cuda-version
}

lint_shell() {
  require shellcheck:shellcheck
  files '*.sh' .ci/run | xargs -0 shellcheck --external-sources --source-path=SCRIPTDIR
}

lint_python() {
  local status=0
  install_in_venv ruff==0.17.8 mypy==2.5.0 || return
  "$venv/bin/ruff" check || status=1
  files '*.py' | xargs -0 "$venv/bin/ruff" format --check || status=1
  files '*.py' ':!tests' | xargs -0 "$venv/bin/mypy" || status=1
  return $status
}

(($# > 0)) || set -- format shell python c cuda
require git:git
failed=()
for linter in "$@"; do
  has_command "lint_$linter" || bad_usage "unknown linter '$linter'"
  say "running $linter"
  "lint_$linter" || failed+=("$linter")
done
((${#failed[@]} == 0)) || fail 1 "failed: ${failed[*]}"
