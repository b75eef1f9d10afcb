#include "model/encoder.h"

/* In FP8, for a layer that no add-norm has just cast its input for. */
static void cast_input(Device *device, const LayerOps *layer) {
    const Fp8Tensor *input = &layer->qkv.fp8[OPERAND_INPUT];
    if (input->scale)
        device->ops->cast_fp8(device, STREAM_MAIN, input, layer->qkv.input);
}

/* The part of a layer that recomputation repeats. */
static void layer_forward_to_gelu(Device *device, const Batch *batch, const LayerOps *layer) {
    const Ops *ops = device->ops;
    ops->linear(device, &layer->qkv);
    ops->attention(device, batch, &layer->attention);
    ops->linear(device, &layer->attention_out);
    ops->add_norm(device, batch, &layer->after_attention);
    ops->gelu(device, &layer->feed_forward);
}

static void classifier_forward(const Pass *pass) {
    Device *device = pass->model->device;
    const Ops *ops = device->ops;
    ClassifierOps own = wire_classifier(pass);
    Batch pooled = batch_pooled(pass->batch);
    ops->pool(device, pass->batch, &own.pool);
    if (own.first_dropout.dropout.threshold)
        ops->add_norm(device, &pooled, &own.first_dropout);
    ops->linear(device, &own.dense);
    ops->nonlinear(device, &own.nonlinear);
    if (own.norm.gamma)
        ops->add_norm(device, &pooled, &own.norm);
    if (own.last_dropout.dropout.threshold)
        ops->add_norm(device, &pooled, &own.last_dropout);
    ops->head(device, &pooled, &own.head);
}

static void transform_forward(Device *device, const Batch *batch, const DenseTransformOps *own) {
    device->ops->gelu(device, &own->dense);
    device->ops->add_norm(device, batch, &own->norm);
}

static void masked_head_forward(const Pass *pass) {
    Device *device = pass->model->device;
    MaskedHeadOps own = wire_masked_head(pass);
    Batch pooled = batch_pooled(pass->batch);
    device->ops->embed(device, &pooled, &own.gather);
    transform_forward(device, &pooled, &own.transform);
    device->ops->linear(device, &own.decoder);
    if (!pass->trains)
        device->ops->masked_loss(device, pass->batch, &own.loss);
}

static void token_head_forward(const Pass *pass) {
    Device *device = pass->model->device;
    HeadTransform transform = spec_head(&pass->model->table->config).transform;
    if (transform == TRANSFORM_DROPOUT && pass->trains) {
        AddNormOp dropout = wire_head_dropout(pass);
        device->ops->add_norm(device, pass->batch, &dropout);
    } else if (transform == TRANSFORM_DENSE) {
        DenseTransformOps own = wire_dense_transform(pass);
        transform_forward(device, pass->batch, &own);
    }
    HeadOp head = wire_head(pass);
    device->ops->head(device, pass->batch, &head);
}

void encoder_forward(const Pass *pass) {
    const Model *model = pass->model;
    const Batch *batch = pass->batch;
    Device *device = model->device;
    const Ops *ops = device->ops;

    EmbeddingOps embeddings = wire_embeddings(pass);
    device->runtime->wait_event(device, STREAM_MAIN, model->stage_ready[0]);
    ops->embed(device, batch, &embeddings.embed);
    if (embeddings.norm.gamma)
        ops->add_norm(device, batch, &embeddings.norm);
    if (embeddings.widening.weight) {
        ops->add_norm(device, batch, &embeddings.dropout);
        ops->linear(device, &embeddings.widening);
    }
    ops->add_norm(device, batch, &embeddings.entry);

    for (int index = 0; index < model->table->config.layers; index++) {
        LayerOps layer = wire_layer(pass, index);
        if (index == 0)
            cast_input(device, &layer);
        device->runtime->wait_event(device, STREAM_MAIN, model->stage_ready[index + 1]);
        layer_forward_to_gelu(device, batch, &layer);
        ops->linear(device, &layer.feed_forward.down);
        ops->add_norm(device, batch, &layer.after_feed_forward);
    }

    static void (*const HEADS[HEAD_KINDS])(const Pass *) = {[HEAD_SPAN] = token_head_forward,
                                                            [HEAD_CLASS] = classifier_forward,
                                                            [HEAD_MLM] = masked_head_forward};
    HEADS[model->table->config.head](pass);
}

static void queue_wgrad(Device *device, const LinearOp *op) {
    device->runtime->wait_stream(device, STREAM_GRADIENTS, STREAM_MAIN);
    device->ops->linear_wgrad(device, op);
}

static void layer_backward(Device *device, const Batch *batch, const LayerOps *layer) {
    const Ops *ops = device->ops;
    ops->add_norm_backward(device, batch, &layer->after_feed_forward);
    queue_wgrad(device, &layer->feed_forward.down);
    ops->gelu_backward(device, &layer->feed_forward);
    queue_wgrad(device, &layer->feed_forward.up);
    ops->linear_dgrad(device, &layer->feed_forward.up);

    ops->add_norm_backward(device, batch, &layer->after_attention);
    queue_wgrad(device, &layer->attention_out);
    ops->linear_dgrad(device, &layer->attention_out);
    ops->attention_backward(device, batch, &layer->attention);
    queue_wgrad(device, &layer->qkv);
    ops->linear_dgrad(device, &layer->qkv);
}

static void queue_loss(const Pass *pass) {
    Device *device = pass->model->device;
    LossOp loss = wire_loss(pass);
    device->ops->loss[spec_head(&pass->model->table->config).loss](device, pass->batch, &loss);
}

static void transform_backward(Device *device, const Batch *batch, const DenseTransformOps *own) {
    device->ops->add_norm_backward(device, batch, &own->norm);
    device->ops->gelu_backward(device, &own->dense);
    queue_wgrad(device, &own->dense.up);
    device->ops->linear_dgrad(device, &own->dense.up);
    /* The head's wgrads are part of stage 0. */
    device->runtime->wait_stream(device, STREAM_MAIN, STREAM_GRADIENTS);
}

static void masked_head_backward(const Pass *pass) {
    Device *device = pass->model->device;
    MaskedHeadOps own = wire_masked_head(pass);
    Batch pooled = batch_pooled(pass->batch);
    device->ops->masked_loss(device, pass->batch, &own.loss);
    queue_wgrad(device, &own.decoder);
    device->ops->linear_dgrad(device, &own.decoder);
    transform_backward(device, &pooled, &own.transform);
    device->ops->embed_backward(device, &pooled, &own.gather);
}

static void classifier_backward(const Pass *pass) {
    Device *device = pass->model->device;
    const Ops *ops = device->ops;
    ClassifierOps own = wire_classifier(pass);
    Batch pooled = batch_pooled(pass->batch);
    queue_loss(pass);
    ops->head_backward(device, &pooled, &own.head);
    if (own.last_dropout.dropout.threshold)
        ops->add_norm_backward(device, &pooled, &own.last_dropout);
    if (own.norm.gamma)
        ops->add_norm_backward(device, &pooled, &own.norm);
    ops->nonlinear_backward(device, &own.nonlinear);
    queue_wgrad(device, &own.dense);
    ops->linear_dgrad(device, &own.dense);
    if (own.first_dropout.dropout.threshold)
        ops->add_norm_backward(device, &pooled, &own.first_dropout);
    ops->pool_backward(device, pass->batch, &own.pool);
    /* That weight's gradient is part of stage 0. */
    device->runtime->wait_stream(device, STREAM_MAIN, STREAM_GRADIENTS);
}

static void token_head_backward(const Pass *pass) {
    Device *device = pass->model->device;
    HeadOp head = wire_head(pass);
    queue_loss(pass);
    device->ops->head_backward(device, pass->batch, &head);
    HeadTransform transform = spec_head(&pass->model->table->config).transform;
    if (transform == TRANSFORM_DROPOUT) {
        AddNormOp dropout = wire_head_dropout(pass);
        device->ops->add_norm_backward(device, pass->batch, &dropout);
    } else if (transform == TRANSFORM_DENSE) {
        DenseTransformOps own = wire_dense_transform(pass);
        transform_backward(device, pass->batch, &own);
    }
}

void encoder_backward(const Pass *pass) {
    const Model *model = pass->model;
    const Batch *batch = pass->batch;
    Device *device = model->device;
    const Ops *ops = device->ops;

    static void (*const HEADS[HEAD_KINDS])(const Pass *) = {[HEAD_SPAN] = token_head_backward,
                                                            [HEAD_CLASS] = classifier_backward,
                                                            [HEAD_MLM] = masked_head_backward};
    HEADS[model->table->config.head](pass);

    for (int index = model->table->config.layers - 1; index >= 0; index--) {
        LayerOps layer = wire_layer(pass, index);
        if (index < model->settings.recomputed_layers) {
            /* The wgrads of the layer above read what this overwrites. */
            device->runtime->wait_stream(device, STREAM_MAIN, STREAM_GRADIENTS);
            cast_input(device, &layer);
            layer_forward_to_gelu(device, batch, &layer);
        }
        layer_backward(device, batch, &layer);
        device->runtime->record_event(device, STREAM_GRADIENTS, model->stage_done[index + 1]);
    }

    EmbeddingOps embeddings = wire_embeddings(pass);
    ops->add_norm_backward(device, batch, &embeddings.entry);
    if (embeddings.widening.weight) {
        queue_wgrad(device, &embeddings.widening);
        ops->linear_dgrad(device, &embeddings.widening);
        ops->add_norm_backward(device, batch, &embeddings.dropout);
        /* The widening's gradient is part of stage 0. */
        device->runtime->wait_stream(device, STREAM_MAIN, STREAM_GRADIENTS);
    }
    if (embeddings.norm.gamma)
        ops->add_norm_backward(device, batch, &embeddings.norm);
    ops->finish_sums(device);
    ops->embed_backward(device, batch, &embeddings.embed);
    if (model->settings.fp8) {
        device->runtime->wait_stream(device, STREAM_MAIN,
                                     STREAM_GRADIENTS); /* Wgrads read scales. */
        ops->update_fp8_scales(device, model->fp8_scales, model->fp8_scale_count,
                               embeddings.embed.d_tables[LOOKUP_WORD]);
    }
    device->runtime->record_event(device, STREAM_MAIN, model->stage_done[0]);
    device->runtime->wait_stream(device, STREAM_MAIN, STREAM_GRADIENTS);
}
