foreach(name build download download_squad includes install quickstart run_squad slurm)
  add_test(NAME script_${name} COMMAND bash tests/scripts/test_${name}.sh
           WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(script_${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 120
                       ENVIRONMENT BERT_SQUAD=${PROJECT_BINARY_DIR}/bert-squad)
endforeach()
