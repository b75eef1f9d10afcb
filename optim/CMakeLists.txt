add_library(optim STATIC optimizer.c state.c cpu/kernels.c cpu/onebit.c rules/onebit.c rules/rules.c)
target_link_libraries(optim PUBLIC model PRIVATE model_cpu)
# sqrtf only vectorises when it need not set errno.
set_source_files_properties(cpu/kernels.c cpu/onebit.c PROPERTIES COMPILE_OPTIONS
                            "-fopenmp-simd;-fno-math-errno")

if(HAVE_CUDA)
  target_sources(optim PRIVATE cuda/kernels.cu cuda/onebit.cu)
  # An update is rounded into a far larger weight, so two last places in its root and quotient are
  # lost anyway. The exact ones branch, and take a third of the instructions.
  set_source_files_properties(cuda/kernels.cu PROPERTIES COMPILE_OPTIONS
                              "--prec-div=false;--prec-sqrt=false")
  target_compile_definitions(optim PRIVATE BERT_SQUAD_HAVE_CUDA)
  target_link_libraries(optim PUBLIC model_cuda)
endif()
