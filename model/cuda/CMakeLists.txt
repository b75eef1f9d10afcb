if(NOT HAVE_CUDA)
  add_library(model_cuda STATIC absent.c blas_rules.c)
  target_link_libraries(model_cuda PUBLIC model)
  return()
endif()

add_library(model_cuda STATIC
  add_norm.cu attention_backward.cu attention_forward.cu attention_general.cu attention_windows.cu
  blas.cu blas_rules.c classifier.cu column_sums.cu device.cu embed.cu facts.cu fp8.cu gate.cu
  gate_hopper.cu gelu.cu gelu_hopper.cu head.cu linear.cu loss.cu masked_loss.cu ops.cu rotary.cu
  runtime.cu)
target_link_libraries(model_cuda PUBLIC model ${CMAKE_DL_LIBS})

# Lets dlopen find the libraries of the toolkit that built us, wherever that is installed.
find_path(toolkit_libraries libcudart_static.a HINTS ${CMAKE_CUDA_IMPLICIT_LINK_DIRECTORIES}
          NO_DEFAULT_PATH NO_CACHE)
if(toolkit_libraries)
  target_link_options(model_cuda INTERFACE $<HOST_LINK:LINKER:-rpath,${toolkit_libraries}>)
endif()
