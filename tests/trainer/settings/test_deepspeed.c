/* From a config's text to the recipe in force. The texts here use ' for ". */
#include "base/numbers.h"
#include "tests/support.h"
#include "trainer/settings/options.h"
#include "trainer/settings/recipe.h"

enum { RANKS = 2, STEPS = 500 };

typedef struct {
    Options options;
    UpdateRecipe recipe;
} Result;

/* `flag` is one more argument, or NULL. */
static bool read_file(char *path, char *flag, Result *result, Error *error) {
    char *argv[] = {"bert-squad", "bench", "--train_file=t", "--deepspeed_config", path,
                    flag,         NULL};
    Options *options = &result->options;
    return options_parse(options, flag ? 6 : 5, argv, error) &&
           deepspeed_apply(options, RANKS, error) &&
           recipe_from_options(&result->recipe, options, STEPS, (Precision)options->precision,
                               error);
}

static bool read_text(const char *folder, const char *text, char *flag, Result *result,
                      Error *error) {
    TestPath path = write_quoted(folder, "ds.json", text);
    return read_file(path.text, flag, result, error);
}

static Result accepted(const char *folder, const char *text, char *flag) {
    Result result;
    Error error = {0};
    assert_ok(read_text(folder, text, flag, &result, &error), &error);
    return result;
}

static void the_shipped_recipes_are_the_published_ones(void **state) {
    (void)state;
    const struct {
        char *path;
        int batch;
        float epsilon;
    } recipes[] = {{"configs/tutorial.json", 24, 1e-8F},
                   {"configs/tutorial-deepspeed.json", 24, 1e-8F},
                   {"configs/google-bert-base.json", 12, 1e-6F},
                   {"configs/squad-v2.json", 24, 1e-6F}};
    for (size_t i = 0; i < COUNT_OF(recipes); i++) {
        Result result;
        Error error = {0};
        assert_ok(read_file(recipes[i].path, NULL, &result, &error), &error);
        const UpdateRecipe *recipe = &result.recipe;
        assert_int_equal(result.options.global_batch_size, recipes[i].batch);
        assert_true(result.options.num_train_epochs == 2);
        assert_true(recipe->kind == UPDATE_ADAMW && !recipe->bias_correction);
        assert_true(recipe->beta1 == 0.9 && recipe->beta2 == 0.999);
        assert_true(recipe->epsilon == recipes[i].epsilon);
        assert_true(recipe->weight_decay == 0.01F && recipe->clip == 1);
        assert_true(recipe->schedule.kind == SCHEDULE_LINEAR && recipe->schedule.rate == 3e-5);
        assert_int_equal(recipe->schedule.warmup_steps, STEPS / 10);
        assert_true(recipe->loss_scaling.dynamic && recipe->loss_scaling.initial == 65536);
    }
}

static void newer_models_recipes_correct_adams_bias(void **state) {
    (void)state;
    const struct {
        char *path;
        int batch;
        double rate, beta2;
    } recipes[] = {{"configs/roberta-large-squad.json", 48, 1.5e-5, 0.98},
                   {"configs/roberta-base-squad.json", 32, 3e-5, 0.98},
                   {"configs/xlm-roberta-squad.json", 32, 3e-5, 0.999},
                   {"configs/modernbert-large-squad.json", 48, 6e-5, 0.98},
                   {"configs/fast-modernbert-large.json", 48, 6e-5, 0.98},
                   {"configs/modernbert-base-squad.json", 48, 8e-5, 0.98}};
    for (size_t i = 0; i < COUNT_OF(recipes); i++) {
        Result result;
        Error error = {0};
        assert_ok(read_file(recipes[i].path, NULL, &result, &error), &error);
        assert_int_equal(result.options.global_batch_size, recipes[i].batch);
        assert_true(result.recipe.schedule.rate == recipes[i].rate);
        assert_true(result.recipe.beta2 == recipes[i].beta2 && result.recipe.bias_correction);
    }
}

static void the_fast_recipes_choose_fp8_unless_a_flag_declines(void **state) {
    (void)state;
    char *paths[] = {"configs/fast-bert-large.json", "configs/fast-roberta-large.json",
                     "configs/cropped-bert-large.json"};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        Result result;
        Error error = {0};
        assert_ok(read_file(paths[i], NULL, &result, &error), &error);
        assert_true(result.options.fp8 && result.options.dropout == 0);
        assert_int_equal(result.options.moment_bits, MOMENTS_16);
        assert_ok(read_file(paths[i], "--fp8=false", &result, &error), &error);
        assert_false(result.options.fp8);
    }
}

static double rate_of(const char *folder, const char *text, char *flag) {
    return accepted(folder, text, flag).recipe.schedule.rate;
}

static void a_flag_beats_the_config_which_beats_the_default(void **state) {
    const char *text = "{'optimizer':{'type':'adamw','params':{'lr':0.5}}}";
    assert_true(rate_of(*state, text, "--learning_rate=0.25") == 0.25);
    assert_true(rate_of(*state, text, NULL) == 0.5);
    assert_true(rate_of(*state, "{}", NULL) == 5e-5);
    assert_true(rate_of(*state, "\xEF\xBB\xBF{\r\n}\r\n", NULL) == 5e-5);
}

static void absent_keys_have_deepspeeds_defaults_and_auto_has_ours(void **state) {
    UpdateRecipe recipe =
        accepted(*state, "{'optimizer':{'type':'Adam'}}", "--learning_rate=1").recipe;
    assert_true(recipe.kind == UPDATE_ADAMW && recipe.bias_correction);
    assert_true(recipe.weight_decay == 0);
    assert_true(rate_of(*state, "{'optimizer':{'type':'Lamb'}}", NULL) == 1e-3);
    Result result = accepted(
        *state,
        "{'train_batch_size':'auto','train_micro_batch_size_per_gpu':'auto',"
        "'gradient_clipping':'auto','fp16':{'enabled':'auto'},'bf16':{'enabled':'auto'},"
        "'optimizer':{'type':'AdamW','params':{'lr':'auto','betas':'auto','weight_decay':'auto'}},"
        "'scheduler':{'type':'WarmupDecayLR','params':{'warmup_max_lr':'auto',"
        "'warmup_min_lr':'auto','warmup_num_steps':'auto','total_num_steps':'auto'}},"
        "'zero_optimization':{'stage':2,'reduce_bucket_size':'auto',"
        "'offload_optimizer':{'device':'cpu'}}}",
        "--bf16");
    assert_true(result.recipe.schedule.rate == 5e-5 && result.recipe.weight_decay == 0.01F);
    assert_int_equal(result.recipe.schedule.warmup_steps, STEPS / 10);
    assert_int_equal(result.recipe.schedule.total_steps, STEPS);
    assert_int_equal(result.options.precision, PRECISION_BF16);
    assert_int_equal(result.options.zero_stage, 2);
    assert_false(options_given(&result.options, &result.options.global_batch_size));
}

static int batch_of(const char *folder, const char *text) {
    return accepted(folder, text, NULL).options.global_batch_size;
}

static void the_batch_triple(void **state) {
#define PARTS "'train_micro_batch_size_per_gpu':3,'gradient_accumulation_steps':5"
    assert_int_equal(batch_of(*state, "{" PARTS "}"), 3 * 5 * RANKS);
    assert_int_equal(batch_of(*state, "{" PARTS ",'train_batch_size':24}"), 24);
    assert_int_equal(batch_of(*state, "{'train_micro_batch_size_per_gpu':3}"), 3 * RANKS);
}

static void accumulation_multiplies_a_batch_that_is_left_to_the_flags(void **state) {
#define OPEN "{'train_batch_size':'auto','train_micro_batch_size_per_gpu':'auto',"
    const char *fixed = OPEN "'gradient_accumulation_steps':4}";
    const char *open = OPEN "'gradient_accumulation_steps':'auto'}";
    const struct {
        const char *text;
        char *flag;
        int batch;
    } cases[] = {{fixed, "--train_batch_size=2", 2 * 4 * RANKS},
                 {fixed, "--gradient_accumulation_steps=3", 32 * 4 * RANKS},
                 {fixed, "--global_batch_size=10", 10},
                 {open, "--gradient_accumulation_steps=3", 32 * 3 * RANKS},
                 {open, "--train_batch_size=2", 2 * RANKS},
                 {"{'train_batch_size':'auto'}", "--gradient_accumulation_steps=3", 32 * 3 * RANKS},
                 {"{}", "--gradient_accumulation_steps=3", 32 * RANKS}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Result result = accepted(*state, cases[i].text, cases[i].flag);
        assert_int_equal(recipe_batch_size(&result.options, RANKS), cases[i].batch);
    }
}

static void torchs_adamw_decays_by_default(void **state) {
#define TORCH(more) "{'optimizer':{'type':'Adam','params':{'lr':1,'torch_adam':" more "}}}"
    assert_true(accepted(*state, TORCH("true"), NULL).recipe.weight_decay == 0.01F);
    assert_true(accepted(*state, TORCH("false"), NULL).recipe.weight_decay == 0);
    assert_true(accepted(*state, TORCH("true,'weight_decay':0"), NULL).recipe.weight_decay == 0);
    assert_true(accepted(*state, TORCH("true,'adam_w_mode':false"), NULL).recipe.weight_decay == 0);
    assert_true(accepted(*state, TORCH("true"), "--weight_decay=0.5").recipe.weight_decay == 0.5F);
}

static void onebit_adam_never_corrects_its_bias(void **state) {
    const char *text =
        "{'optimizer':{'type':'onebitadam','params':{'lr':1e-3,'bias_correction':true}}}";
    UpdateRecipe recipe = accepted(*state, text, NULL).recipe;
    assert_true(recipe.kind == UPDATE_ONEBIT_ADAM && !recipe.bias_correction);
    assert_true(recipe.freeze_step == 100000 && recipe.schedule.rate == 1e-3);

    Result shipped;
    Error error = {0};
    assert_ok(read_file("configs/tutorial-onebit.json", NULL, &shipped, &error), &error);
    assert_true(shipped.recipe.kind == UPDATE_ONEBIT_ADAM && shipped.recipe.freeze_step == 400);
    assert_true(shipped.recipe.schedule.rate == 3e-5 && shipped.options.global_batch_size == 96);
}

static void optimizers(void **state) {
    UpdateRecipe adam = accepted(*state,
                                 "{'gradient_clipping':0,'optimizer':{'type':'Adam','params':{"
                                 "'lr':1,'adam_w_mode':false,'betas':[0.8,0.9],'amsgrad':false}}}",
                                 NULL)
                            .recipe;
    assert_true(adam.kind == UPDATE_ADAM && adam.beta1 == 0.8 && adam.beta2 == 0.9);
    assert_true(adam.clip == 0);
    UpdateRecipe lamb = accepted(*state,
                                 "{'optimizer':{'params':{'max_coeff':0.3,'eps_inside_sqrt':true},"
                                 "'type':'LAMB'}}",
                                 NULL)
                            .recipe;
    assert_true(lamb.kind == UPDATE_LAMB && lamb.epsilon_inside_root);
    assert_true(lamb.min_trust == 0.01F && lamb.max_trust == 0.3F);
}

static void schedulers(void **state) {
    Schedule plain = accepted(*state, "{'scheduler':{'type':'WarmupLR'}}", NULL).recipe.schedule;
    assert_true(plain.kind == SCHEDULE_WARMUP && plain.log_warmup && plain.rate == 5e-5);
    assert_int_equal(plain.warmup_steps, 1000);

    const char *text =
        "{'scheduler':{'type':'WarmupDecayLR','params':{'warmup_max_lr':1e-3,'total_num_steps':80,"
        "'warmup_num_steps':0,'warmup_type':'linear','warmup_min_lr':1e-6}}}";
    Schedule decay = accepted(*state, text, NULL).recipe.schedule;
    assert_true(decay.kind == SCHEDULE_WARMUP_DECAY && !decay.log_warmup);
    assert_true(decay.rate == 1e-3 && decay.start_rate == 1e-6);
    assert_true(decay.warmup_steps == 2 && decay.total_steps == 80);
    assert_true(rate_of(*state, text, "--learning_rate=0.25") == 0.25);
    assert_true(accepted(*state, text, "--warmup_proportion=0.5").recipe.schedule.warmup_steps ==
                40);

    Schedule cosine = accepted(*state,
                               "{'scheduler':{'type':'WarmupCosineLR','params':{"
                               "'warmup_min_ratio':0.5,'cos_min_ratio':0.25}}}",
                               "--learning_rate=4")
                          .recipe.schedule;
    assert_true(cosine.kind == SCHEDULE_WARMUP_COSINE);
    assert_true(cosine.start_rate == 2 && cosine.final_rate == 1);
}

static void precisions_and_loss_scaling(void **state) {
    LossScaling scaling =
        accepted(*state,
                 "{'fp16':{'enabled':true,'initial_scale_power':10,'loss_scale_window':7,"
                 "'hysteresis':3,'consecutive_hysteresis':true,'min_loss_scale':4}}",
                 NULL)
            .recipe.loss_scaling;
    assert_true(scaling.dynamic && scaling.initial == 1024 && scaling.minimum == 4);
    assert_true(scaling.window == 7 && scaling.hysteresis == 3 && scaling.consecutive_hysteresis);
    scaling = accepted(*state, "{'fp16':{'loss_scale':128}}", NULL).recipe.loss_scaling;
    assert_true(!scaling.dynamic && scaling.initial == 128);

    Result bf16 = accepted(*state, "{'fp16':{'enabled':false},'bfloat16':{'enabled':true}}", NULL);
    assert_int_equal(bf16.options.precision, PRECISION_BF16);
    assert_true(!bf16.recipe.loss_scaling.dynamic && bf16.recipe.loss_scaling.initial == 1);
    Result fp32 = accepted(*state, "{'fp16':{'enabled':false},'zero_optimization':true}", NULL);
    assert_int_equal(fp32.options.precision, PRECISION_FP32);
    assert_int_equal(fp32.options.zero_stage, 1);
}

static void keys_that_only_tune_deepspeed_change_nothing(void **state) {
    const char *texts[] = {
        "{'bf16':{'immediate_grad_update':true,'bf16_optimizer_states':false}}",
        "{'bfloat16':{'check_grad_overflow':true}}",
        "{'data_types':{'grad_accum_dtype':'fp32'},'timers':{'throughput':{'enabled':true}}}",
        "{'zero_optimization':{'gather_16bit_weights_on_model_save':true,'max_reuse_distance':9}}",
        "{'zero_optimization':{'memory_efficient_linear':true,'zero_hpz_partition_size':1}}",
        "{'scheduler':{'type':'WarmupLR','params':{'last_batch_iteration':-1}}}",
        "{'gradient_allreduce_op':'mean','zero_optimization':{'zenflow':null}}",
        "{'torch_autocast':{'enabled':false},'dataloader_drop_last':false}",
    };
    Result plain = accepted(*state, "{}", NULL);
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        Result result = accepted(*state, texts[i], NULL);
        assert_int_equal(result.options.precision, plain.options.precision);
        assert_int_equal(result.recipe.moment_precision, plain.recipe.moment_precision);
    }
}

static void what_cannot_be_honoured_is_refused_by_name(void **state) {
    const char *cases[][2] = {
        {"[]", "is not a DeepSpeed config"},
        {"{'optimizer':{'params':{'freeze_step':4},'type':'OneBitLamb'}}",
         "'OneBitLamb', which is not implemented. Use one of: AdamW, Adam, Lamb, OneBitAdam"},
        {"{'optimizer':{'type':'Adam','params':{'freeze_step':4}}}", "is not a setting of Adam"},
        {"{'optimizer':{'type':'Adam'}}", "lacks optimizer.params.lr"},
        {"{'optimizer':{'type':'AdamW','params':{'lr':3e-5}},'scheduler':{'type':'WarmupDecayLR'}}",
         "lacks scheduler.params.warmup_max_lr"},
        {"{'optimizer':{'type':'OneBitAdam','params':{'lr':1}},'zero_optimization':{'stage':1}}",
         "with ZeRO"},
        {"{'optimizer':{'type':'OneBitAdam','params':{'lr':1}},'bert_squad':{'moment_bits':16}}",
         "moments in FP32"},
        {"{'scheduler':{'type':'OneCycle'}}", "WarmupCosineLR"},
        {"{'optimizer':{'params':{}}}", "optimizer.type must name the optimizer"},
        {"{'optimizer':'Adam'}", "optimizer must be an object"},
        {"{'optimizer':{'type':'Adam','params':{'amsgrad':true}}}", "amsgrad is not implemented"},
        {"{'optimizer':{'type':'Adam','params':{'max_grad_norm':1}}}", "Use gradient_clipping"},
        {"{'optimizer':{'type':'Adam','params':{'max_coeff':1}}}", "is not a setting of Adam"},
        {"{'optimizer':{'type':'Adam','params':{'betas':[0.9]}}}", "must be two numbers"},
        {"{'optimizer':{'type':'Adam','params':{'betas':[0.9,1]}}}", "betas is '1'"},
        {"{'optimizer':{'type':'Lamb','params':{'min_coeff':11}}}", "is above max_coeff"},
        {"{'sparse_attention':{'mode':'fixed'}}", "sparse_attention is not implemented"},
        {"{'zero_optimization':{'zero_quantized_weights':true}}", "is not implemented"},
        {"{'bfloat16':{'bf16_optimizer_states':true}}", "Use --moment_bits 16"},
        {"{'torch_autocast':{'enabled':true}}", "Use the fp16 or the bf16 block"},
        {"{'scheduler':{'type':'WarmupLR','params':{'last_batch_iteration':0}}}", "Use --resume"},
        {"{'gradient_allreduce_op':'sum'}", "Gradients are always the mean"},
        {"{'dataloader_drop_last':true}", "dataloader_drop_last is not implemented"},
        {"{'gradient_cliping':1}", "the nearest known key is gradient_clipping"},
        {"{'gradient_clipping':1,'gradient_clipping':2}", "appears twice"},
        {"{'gradient_clipping':null}", "gradient_clipping is 'null', but must be a number"},
        {"{'fp16.enabled':false}", "has a dot"},
        {"{'fp16':{'enabled':'no'}}", "must be true, false or"},
        {"{'fp16':{'enabled':true},'bf16':{'enabled':true}}", "are both true"},
        {"{'train_batch_size':0}", "train_batch_size must be a whole number"},
        {"{'train_batch_size':1e12}", "from 1 to 1048576"},
        {"{'gradient_accumulation_steps':1.5}", "must be a whole number"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Result result;
        Error error = {0};
        assert_false(read_text(*state, cases[i][0], NULL, &result, &error));
        assert_error(&error, ERROR_INPUT, cases[i][1]);
        assert_contains(error.message, "ds.json");
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_shipped_recipes_are_the_published_ones),
        cmocka_unit_test(newer_models_recipes_correct_adams_bias),
        cmocka_unit_test(the_fast_recipes_choose_fp8_unless_a_flag_declines),
        scratch_test(a_flag_beats_the_config_which_beats_the_default),
        scratch_test(absent_keys_have_deepspeeds_defaults_and_auto_has_ours),
        scratch_test(the_batch_triple),
        scratch_test(accumulation_multiplies_a_batch_that_is_left_to_the_flags),
        scratch_test(torchs_adamw_decays_by_default),
        scratch_test(onebit_adam_never_corrects_its_bias),
        scratch_test(optimizers),
        scratch_test(schedulers),
        scratch_test(precisions_and_loss_scaling),
        scratch_test(keys_that_only_tune_deepspeed_change_nothing),
        scratch_test(what_cannot_be_honoured_is_refused_by_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
