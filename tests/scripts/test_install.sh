#!/usr/bin/env bash
# Installs the build that BERT_SQUAD belongs to, and uses only what was installed.
source tests/scripts/support.sh
build=${BERT_SQUAD%/*}
unset BERT_SQUAD
export BERT_SQUAD_BUILD_DIR=/absent

# expect_job PREFIX runs the main job through PATH, with a tiny random model.
expect_job() {
  printf '%s\n' '[PAD]' '[UNK]' '[CLS]' '[SEP]' the >vocab.txt
  echo '{"vocab_size": 5, "hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1,
    "intermediate_size": 8}' >config.json
  PATH=$PWD/$1/bin:$PATH expect_status 0 run_squad.sh 0 0 "$1/share/bert-squad/samples" out \
    --model_config config.json --max_steps 2 --threads 1
  expect_output exact_match
  expect grep -qF "$1/share/bert-squad/configs/tutorial.json" out/run.json
}

test_an_installation_works_after_it_is_moved() {
  expect_status 0 cmake --install "$build" --prefix "$PWD/first"
  mv first "my tools"
  expect_job "my tools"
  expect_status 0 "my tools/share/bert-squad/scripts/download.sh" --help
}

test_the_man_page_has_every_command_and_flag() {
  local page command flag commands
  expect_status 0 cmake --install "$build" --prefix "$PWD"
  page=$(sed 's/\\-/-/g; s/\\f[BR]/|/g' share/man/man1/run_squad.sh.1)
  commands=$(bin/bert-squad --help | awk '/^  bert-squad/ { print $2 }')
  expect grep -qx doctor <<<"$commands"
  for command in $commands; do
    expect grep -q "^|$command|" <<<"$page"
    for flag in $(bin/bert-squad "$command" --help | awk '/^  --/ { print $1 }'); do
      expect grep -q "^|$flag|.*\[.*$command.*]" <<<"$page"
    done
  done
}

test_the_tarball_works() {
  expect_status 0 cpack --config "$build/CPackConfig.cmake" -G TGZ -B "$PWD"
  mkdir unpacked
  tar -xf bert-squad-*.tar.gz -C unpacked --strip-components 1
  expect_job unpacked
}

test_the_deb_works_and_names_its_libraries() {
  if ! hash dpkg-shlibdeps file 2>/dev/null; then
    echo "not run: dpkg-dev or file is not installed"
    return
  fi
  expect_status 0 cpack --config "$build/CPackConfig.cmake" -G DEB -B "$PWD"
  expect_status 0 dpkg-deb --field bert-squad-*.deb Depends
  expect_output libcjson
  expect_output libutf8proc
  dpkg-deb --extract bert-squad-*.deb .
  expect_job usr
}

run_tests
