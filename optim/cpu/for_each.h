#ifndef OPTIM_CPU_FOR_EACH_H
#define OPTIM_CPU_FOR_EACH_H

#include <stddef.h>

#include "base/denormals.h"

/* Runs work(args, 0 .. count - 1) on all threads, with denormal numbers taken as zero. */
static inline void for_each(size_t count, void (*work)(const void *args, size_t index),
                            const void *args) {
#pragma omp parallel
    {
        DenormalMode mode = denormals_flush();
#pragma omp for nowait
        for (size_t index = 0; index < count; index++)
            work(args, index);
        denormals_restore(mode);
    }
}

#endif
