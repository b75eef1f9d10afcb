#include "tests/model/ops/operations.h"

const Operation *const OPERATIONS[] = {&NARROW,     &EMBED,       &LINEAR, &GELU, &ATTENTION,
                                       &ADD_NORM,   &HEAD,        &LOSS,   &POOL, &NONLINEAR,
                                       &CLASS_LOSS, &MASKED_LOSS, &GATHER, NULL};

const int EDGES[] = {17, 1, 384, 15, 64, 512, 16, 63, 129, 65, 0};
const int RAGGED[] = {17, 1, 15, 64, 16, 63, 129, 65, 0};
const int BETWEEN[] = {33, 257, 2, 128, 193, 31, 0};
const int FEW[] = {5, 1, 3, 0};
const int WHOLE[] = {64, 40, 24, 0};
const int CROWD[] = {1, 2, 3, 1, 2, 3, 1, 2, 3, 1, 2, 3, 1, 2, 3, 1, 2, 3, 1, 2, 3,
                     1, 2, 3, 1, 2, 3, 1, 2, 3, 1, 2, 3, 1, 2, 3, 1, 2, 3, 4, 0};
const int NO_WINDOW[] = {0};
const int TYPICAL[] = {158, 131, 204, 172, 96,  145, 263, 152, 118, 187, 139, 384, 166,
                       124, 221, 149, 73,  178, 135, 242, 161, 142, 195, 193, 0};
