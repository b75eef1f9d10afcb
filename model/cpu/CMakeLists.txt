add_library(model_cpu STATIC device.c fp8.c instruction_set.c scratch.c threads.c)
target_link_libraries(model_cpu PUBLIC model PRIVATE Threads::Threads)

# add_instruction_set(NAME SOURCES file... OPTIONS option...) compiles a copy of those files, as
# model/cpu/instruction_set.h describes.
function(add_instruction_set name)
  cmake_parse_arguments(SET "" "" "SOURCES;OPTIONS" ${ARGN})
  add_library(model_cpu_${name} OBJECT ${SET_SOURCES})
  target_compile_definitions(model_cpu_${name} PRIVATE INSTRUCTION_SET=${name})
  # These let loops with a choice or a root in them be vectorised. Unlike -ffast-math, they keep
  # infinities, NaN and the order of sums.
  target_compile_options(model_cpu_${name} PRIVATE -fopenmp-simd -ffp-contract=fast -fno-math-errno
                                                   -fno-trapping-math ${SET_OPTIONS})
  target_sources(model_cpu PRIVATE $<TARGET_OBJECTS:model_cpu_${name}>)
endfunction()

# Sanitizers would take minutes to compile unrolled loops. A report needs lines, but no variables;
# and the tiles keep the checks of their addresses, but not those that keep sums out of registers.
if(BERT_SQUAD_SANITIZE OR BERT_SQUAD_FUZZ)
  add_compile_options(-g1)
  set_source_files_properties(tile.c PROPERTIES COMPILE_OPTIONS
                              "-fno-sanitize=undefined;-fno-sanitize-address-use-after-scope")
endif()

set(operations add_norm.c attention.c classifier.c embed.c gelu.c gemm.c head.c linear.c loss.c mask.c ops.c
               pack.c quantize.c rotary.c sums.c tile.c)
add_instruction_set(base SOURCES ${operations})
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  # Without -mprfchw, a tile's prefetch for writing only reads, and each line then crosses twice
  # between cores that share no cache. Haswell lacks the instruction, and ignores it.
  set(avx2 -mavx2 -mfma -mprfchw)
  set(avx512 ${avx2} -mavx512bw -mavx512dq -mavx512vl -mprefer-vector-width=512)
  add_instruction_set(avx2 SOURCES ${operations} OPTIONS ${avx2})
  add_instruction_set(avx2_vnni SOURCES tile.c OPTIONS ${avx2} -mavxvnni)
  add_instruction_set(avx512 SOURCES ${operations} OPTIONS ${avx512})
  add_instruction_set(avx512_vnni SOURCES tile.c OPTIONS ${avx512} -mavx512vnni)
  add_instruction_set(avx512_bf16 SOURCES ${operations} OPTIONS ${avx512} -mavx512vnni -mavx512bf16)
elseif(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  add_instruction_set(dot_product SOURCES tile.c OPTIONS -march=armv8.2-a+dotprod)
endif()
