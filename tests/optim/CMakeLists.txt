add_library(optim_support STATIC checks.c fixture.c reference.c replica.c tolerance.c)
target_link_libraries(optim_support PUBLIC checkpoint optim model_cpu model_cuda test_support)

# Each source gives a test of the CPU and a test of the GPU.
foreach(name formulas pytorch training)
  add_unit_test(cpu_${name} SOURCES test_${name}.c LIBRARIES optim_support)
  target_compile_definitions(test_cpu_${name} PRIVATE TESTED_DEVICE=DEVICE_CPU)
  add_unit_test(gpu_${name} SOURCES test_${name}.c LIBRARIES optim_support)
  target_compile_definitions(test_gpu_${name} PRIVATE TESTED_DEVICE=DEVICE_CUDA)
endforeach()
add_unit_test(rounding SOURCES test_rounding.c LIBRARIES m)
add_unit_test(denormals SOURCES test_denormals.c LIBRARIES optim model_cpu)
