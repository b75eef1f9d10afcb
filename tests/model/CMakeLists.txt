add_library(op_cases STATIC
            ops/add_norm.c ops/attention.c ops/classifier.c ops/compare.c ops/embed.c ops/gelu.c
            ops/harness.c ops/head.c ops/linear.c ops/loss.c ops/masked.c ops/narrow.c
            ops/operations.c ops/timing.c)
target_link_libraries(op_cases PUBLIC model)

add_unit_test(cpu_ops SOURCES test_cpu_ops.c LIBRARIES op_cases model_cpu)
add_unit_test(cpu_packing SOURCES test_cpu_packing.c LIBRARIES model_cpu)
add_unit_test(cpu_threads SOURCES test_cpu_threads.c LIBRARIES model_cpu)
add_unit_test(cpu_bf16 SOURCES test_cpu_bf16.c LIBRARIES op_cases model_cpu)
add_unit_test(gpu_ops SOURCES test_gpu_ops.c LIBRARIES op_cases model_cpu model_cuda)
add_unit_test(cpu_model SOURCES test_cpu_model.c tiny_model.c LIBRARIES op_cases model_cpu)
add_unit_test(gpu_model SOURCES test_gpu_model.c tiny_model.c LIBRARIES op_cases model_cpu model_cuda)
add_unit_test(blas_rules SOURCES test_blas_rules.c LIBRARIES model_cuda)
add_unit_test(batch SOURCES test_batch.c LIBRARIES model_cpu)
add_unit_test(dropout SOURCES test_dropout.c LIBRARIES model)
add_unit_test(parameters SOURCES test_parameters.c LIBRARIES model)
foreach(name fp8 fp8_model)
  foreach(device cpu gpu)
    add_unit_test(${device}_${name} SOURCES test_${name}.c fp8_device.c tiny_model.c
                  LIBRARIES op_cases optim model_cpu model_cuda)
  endforeach()
  target_compile_definitions(test_cpu_${name} PRIVATE TESTED_DEVICE=DEVICE_CPU)
  target_compile_definitions(test_gpu_${name} PRIVATE TESTED_DEVICE=DEVICE_CUDA)
endforeach()

# The same graphs, with one GEMM at a time if this cuBLASLt needs that on a B200.
add_test(NAME gpu_model_as_blackwell COMMAND test_gpu_model)
set_tests_properties(gpu_model_as_blackwell PROPERTIES SKIP_RETURN_CODE 77
                     ENVIRONMENT BERT_SQUAD_TEST_CAPABILITY=100)
