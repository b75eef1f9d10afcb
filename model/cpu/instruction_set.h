/* The operations are compiled once for each width of vector, and for AVX512-BF16, with
 * INSTRUCTION_SET defined as a name (see CMakeLists.txt). Only a GEMM's tiles have a use for dot
 * products of bytes, so such an extension gets a copy of tile.c alone. A device takes the best
 * copies that its CPU can run. */
#ifndef MODEL_CPU_INSTRUCTION_SET_H
#define MODEL_CPU_INSTRUCTION_SET_H

#include "model/device.h"

typedef struct Tile Tile; /* tile.h */
typedef void TileKernel(const Tile *tile);

typedef struct {
    const char *name;
    const Ops *ops;
    TileKernel *tile_kernel;
    bool fast_bf16;
} InstructionSet;

enum { MOST_INSTRUCTION_SETS = 6 };

/* Lists those that this CPU can run, the fastest first, and returns their count. */
int list_instruction_sets(InstructionSet sets[MOST_INSTRUCTION_SETS]);

extern const Ops cpu_ops_base, cpu_ops_avx2, cpu_ops_avx512, cpu_ops_avx512_bf16;
TileKernel tile_multiply_base, tile_multiply_dot_product, tile_multiply_avx2,
    tile_multiply_avx2_vnni, tile_multiply_avx512, tile_multiply_avx512_vnni,
    tile_multiply_avx512_bf16;

#ifdef INSTRUCTION_SET
#define JOIN_NAMES(name, set) name##_##set
#define NAME_FOR(name, set) JOIN_NAMES(name, set)
#define IN_THIS_SET(name) NAME_FOR(name, INSTRUCTION_SET)

/* Each copy of a function needs a name of its own. A name missing here fails to link. */
#define cpu_add_norm IN_THIS_SET(cpu_add_norm)
#define cpu_add_norm_backward IN_THIS_SET(cpu_add_norm_backward)
#define cpu_attention IN_THIS_SET(cpu_attention)
#define cpu_attention_backward IN_THIS_SET(cpu_attention_backward)
#define cpu_begin_partials IN_THIS_SET(cpu_begin_partials)
#define cpu_class_loss IN_THIS_SET(cpu_class_loss)
#define cpu_embed IN_THIS_SET(cpu_embed)
#define cpu_embed_backward IN_THIS_SET(cpu_embed_backward)
#define cpu_finish_partials IN_THIS_SET(cpu_finish_partials)
#define cpu_gelu IN_THIS_SET(cpu_gelu)
#define cpu_gelu_backward IN_THIS_SET(cpu_gelu_backward)
#define cpu_head IN_THIS_SET(cpu_head)
#define cpu_head_backward IN_THIS_SET(cpu_head_backward)
#define cpu_linear IN_THIS_SET(cpu_linear)
#define cpu_linear_dgrad IN_THIS_SET(cpu_linear_dgrad)
#define cpu_linear_wgrad IN_THIS_SET(cpu_linear_wgrad)
#define cpu_masked_loss IN_THIS_SET(cpu_masked_loss)
#define cpu_span_loss IN_THIS_SET(cpu_span_loss)
#define cpu_nonlinear IN_THIS_SET(cpu_nonlinear)
#define cpu_nonlinear_backward IN_THIS_SET(cpu_nonlinear_backward)
#define cpu_pool IN_THIS_SET(cpu_pool)
#define cpu_pool_backward IN_THIS_SET(cpu_pool_backward)
#define cpu_pack IN_THIS_SET(cpu_pack)
#define cpu_packed_bytes IN_THIS_SET(cpu_packed_bytes)
#define cpu_rotary IN_THIS_SET(cpu_rotary)
#define cpu_sum_columns IN_THIS_SET(cpu_sum_columns)
#define gemm_parallel IN_THIS_SET(gemm_parallel)
#define gemm_serial IN_THIS_SET(gemm_serial)
#define linear_dgrad_gemm IN_THIS_SET(linear_dgrad_gemm)
#define linear_forward_gemm IN_THIS_SET(linear_forward_gemm)
#define mask_row IN_THIS_SET(mask_row)
#define pack_panels IN_THIS_SET(pack_panels)
#define pack_rows IN_THIS_SET(pack_rows)
#define pack_strips IN_THIS_SET(pack_strips)
#define packed_shape IN_THIS_SET(packed_shape)
#define quantize_activations IN_THIS_SET(quantize_activations)
#define quantize_rotate IN_THIS_SET(quantize_rotate)
#define quantize_weights IN_THIS_SET(quantize_weights)
#define tile_multiply IN_THIS_SET(tile_multiply)
#endif

#endif
