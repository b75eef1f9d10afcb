#include <string.h>

#include "model/cpu/backend.h"

static void narrow(Device *device, void *target, const float *source, size_t count) {
    (void)device;
    memmove(target, source, count * sizeof(float));
}

/* On the CPU an operation finishes its own sums. */
static void finish_sums(Device *device) {
    (void)device;
}

const Ops IN_THIS_SET(cpu_ops) = {
    .reserve = cpu_reserve,
    .workspace_bytes = cpu_workspace_bytes,
    .narrow = narrow,
    .packed_bytes = cpu_packed_bytes,
    .pack = cpu_pack,
    .cast_fp8 = cpu_cast_fp8,
    .update_fp8_scales = cpu_update_fp8_scales,
    .embed = cpu_embed,
    .embed_backward = cpu_embed_backward,
    .linear = cpu_linear,
    .linear_dgrad = cpu_linear_dgrad,
    .linear_wgrad = cpu_linear_wgrad,
    .gelu = cpu_gelu,
    .gelu_backward = cpu_gelu_backward,
    .attention = cpu_attention,
    .attention_backward = cpu_attention_backward,
    .add_norm = cpu_add_norm,
    .add_norm_backward = cpu_add_norm_backward,
    .pool = cpu_pool,
    .pool_backward = cpu_pool_backward,
    .nonlinear = cpu_nonlinear,
    .nonlinear_backward = cpu_nonlinear_backward,
    .head = cpu_head,
    .head_backward = cpu_head_backward,
    .finish_sums = finish_sums,
    .loss = {[LOSS_SPAN] = cpu_span_loss, [LOSS_CLASS] = cpu_class_loss},
    .masked_loss = cpu_masked_loss,
};
