pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

# register_test(NAME COMMAND...) runs the command in the source tree's root. It reports "skipped" by
# exiting with status 77. Tests run side by side, but those that plan for a GPU's free memory take
# turns.
function(register_test name)
  add_test(NAME ${name} COMMAND ${ARGN} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT ${test_seconds})
  if(name MATCHES "^gpu_")
    set_tests_properties(${name} PROPERTIES RESOURCE_LOCK gpu)
  endif()
endfunction()

# The limit only ends a test that hangs.
set(test_seconds 400)
if(BERT_SQUAD_SANITIZE)
  set(test_seconds 1200)
endif()

# add_unit_test(NAME SOURCES file... LIBRARIES target...) builds test_NAME and registers it.
function(add_unit_test name)
  cmake_parse_arguments(TEST "" "" "SOURCES;LIBRARIES" ${ARGN})
  add_executable(test_${name} ${TEST_SOURCES})
  target_link_libraries(test_${name} PRIVATE ${TEST_LIBRARIES} test_support)
  set_target_properties(test_${name} PROPERTIES
                        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  register_test(${name} test_${name})
endfunction()

add_library(test_support STATIC support.c)
target_link_libraries(test_support PUBLIC base PkgConfig::CMOCKA)

foreach(room base tokenizer data model model/checkpoint optim trainer scripts fuzz)
  add_subdirectory(${room})
endforeach()
