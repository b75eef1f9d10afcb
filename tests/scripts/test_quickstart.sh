#!/usr/bin/env bash
# Runs a copy of quickstart.sh among stand-ins for the build, the download and the executable.
source tests/scripts/support.sh

# checkout BUILD DOWNLOAD gives those two scripts their bodies.
checkout() {
  fake_command scripts/build.sh "$1"
  fake_command scripts/download.sh "$2"
  fake_command build/bert-squad 'touch trained'
  fake_command bin/curl true
  fake_command bin/jq true
  cp "$root"/scripts/{quickstart,common}.sh scripts
}

quickstart() {
  PATH=$PWD/bin:$PATH BERT_SQUAD_BUILD_DIR=$PWD/build timeout 60 scripts/quickstart.sh
}

test_the_download_runs_during_the_build_and_speaks_after_it() {
  checkout 'until [ -e spoken ]; do sleep 0.01; done; echo built >&2' 'echo fetched >&2; touch spoken'
  expect_status 0 quickstart
  expect_equal "built fetched" "$(grep -x 'built\|fetched' <<<"$output" | paste -sd ' ')"
  expect test -e trained
}

test_a_failed_download_gives_its_message_and_status() {
  checkout true 'echo "no such model" >&2; exit 2'
  expect_status 2 quickstart
  expect_output "no such model"
  expect test ! -e trained
}

test_a_failed_build_gives_its_message_and_status_and_keeps_the_download() {
  checkout 'echo "no compiler" >&2; exit 3' 'seq 20000 >&2 && touch fetched'
  expect_status 3 quickstart
  expect_output "no compiler"
  expect test -e fetched
  expect test ! -e trained
}

run_tests
