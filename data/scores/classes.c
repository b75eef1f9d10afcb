#include "data/scores/scores.h"

#include <stdlib.h>

#include "base/memory.h"
#include "data/labels/labels.h"

ClassCounts *classes_count(const Predictions *predictions, int *golds, Error *error) {
    const Dataset *dataset = predictions->dataset;
    ClassIndex index = {0};
    ClassCounts *counts =
        class_index_add_all(&index, predictions->classes, error)
            ? memory_allocate((size_t)predictions->classes.count, sizeof *counts, error)
            : NULL;
    for (size_t i = 0; counts && i < dataset->question_count; i++) {
        const Question *question = &dataset->questions[i];
        int gold = question->gold_count
                       ? class_index_find(&index, dataset->golds[question->first_gold].bytes)
                       : CLASS_ABSENT;
        if (golds)
            golds[i] = gold;
        if (gold == CLASS_ABSENT)
            continue;
        size_t predicted = predictions->rankings[i].chosen->start;
        counts[gold].gold++;
        counts[predicted].predicted++;
        counts[gold].right += predicted == (size_t)gold;
    }
    free(index.items);
    return counts;
}

bool classes_score(const Predictions *predictions, Metrics *metrics, Error *error) {
    ClassCounts *counts = classes_count(predictions, NULL, error);
    if (!counts)
        return false;
    Score sums = {0};
    double present = 0;
    for (const ClassCounts *one = counts; one < counts + predictions->classes.count; one++) {
        if (one->gold + one->predicted == 0)
            continue;
        sums.exact += 100 * (double)one->right;
        sums.f1 += class_f1(*one);
        sums.total += one->gold;
        present++;
    }
    free(counts);
    *metrics = (Metrics){{sums.exact / (double)sums.total, sums.f1 / present, sums.total},
                         .kind = DATASET_CLASSES};
    return true;
}
