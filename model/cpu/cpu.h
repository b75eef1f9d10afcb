/* The entry point of the CPU back end, whose tensors are FP32. So are its GEMMs, until the caller
 * sets the device's `gemm_precision` to BF16. */
#ifndef MODEL_CPU_CPU_H
#define MODEL_CPU_CPU_H

#include "model/device.h"

/* `threads` = 0 takes every core. Close the device with device_close(). */
Device *cpu_open(int threads, Error *error);

typedef void CpuWork(const void *args, size_t index);

/* Runs work(args, 0 .. count - 1) on the device's threads, with denormal numbers taken as zero. */
void cpu_for_each(Device *device, size_t count, CpuWork *work, const void *args);

/* Whether GEMMs are faster in BF16 than in FP32. Any CPU can compute them. */
bool cpu_favors_bf16(void);

/* The instruction sets that this CPU can run are numbered from the fastest, which
 * cpu_open() takes. */
int cpu_count_instruction_sets(void);
Device *cpu_open_with(int threads, int choice, Error *error);

#endif
