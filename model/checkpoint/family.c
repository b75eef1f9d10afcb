/* Looking things up in the table of families. */
#include "model/checkpoint/family.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

/* The row that gives `field`: the family's own, or else the first. */
#define ROW_WITH(family, field) ((family)->field ? (family) : FAMILIES)

ConfigKey family_key(const Family *family, ConfigSetting setting) {
    return ROW_WITH(family, keys[setting].name)->keys[setting];
}

FamilyNames family_names(void) {
    FamilyNames names = {""};
    for (size_t i = 0; i < FAMILY_COUNT; i++) {
        size_t used = strlen(names.text);
        const char *joint = i + 1 < FAMILY_COUNT ? ", " : " or ";
        snprintf(names.text + used, sizeof names.text - used, "%s%s", i ? joint : "",
                 FAMILIES[i].name);
    }
    return names;
}

static const char *const *pieces_of(const Family *family, ModuleRole role) {
    return ROW_WITH(family, modules[role][0])->modules[role];
}

static const char *module_name(const Family *family, HeadKind head, ModuleRole role, int piece) {
    if (head == HEAD_CLASS && (role == ROLE_HEAD_DENSE || role == ROLE_HEAD))
        return ROW_WITH(family, classifier[0])->classifier[role == ROLE_HEAD];
    if (head == HEAD_MLM && ROLE_TRAITS[role].scope == SCOPE_HEAD)
        return ROW_WITH(family, masked[0])->masked[role == ROLE_HEAD ? 2 : role == ROLE_HEAD_NORM];
    return pieces_of(family, role)[piece];
}

static TensorName name_of(const Family *family, ModuleRole role, int layer, const char *module,
                          bool bias) {
    ModuleScope scope = ROLE_TRAITS[role].scope;
    const char *prefix = scope == SCOPE_HEAD ? "" : ROW_WITH(family, prefix)->prefix;
    const char *pattern = ROW_WITH(family, layer)->layer;
    int before = (int)strcspn(pattern, "#");
    REQUIRE(pattern[before]);
    char numbered[sizeof(TensorName)] = "";
    if (scope == SCOPE_LAYER)
        snprintf(numbered, sizeof numbered, "%.*s%d%s", before, pattern, layer,
                 pattern + before + 1);
    TensorName name;
    int length = snprintf(name.text, sizeof name.text, "%s%s%s.%s", prefix, numbered, module,
                          bias ? "bias" : "weight");
    REQUIRE(length < (int)sizeof name.text);
    return name;
}

static TensorName first_weight_of(const Family *family, ModuleRole role, int layer) {
    return name_of(family, role, layer, pieces_of(family, role)[0], false);
}

int family_pieces(const Checkpoint *checkpoint, const Parameter *parameter,
                  Piece pieces[MOST_PIECES]) {
    const Family *family = checkpoint->family;
    int count = 1;
    while (count < MOST_PIECES && pieces_of(family, parameter->role)[count])
        count++;
    TensorShape shape = {2, {(size_t)(parameter->rows / count), (size_t)parameter->columns}};
    if (parameter->vector)
        shape = (TensorShape){1, {(size_t)(parameter->columns / count)}};
    for (int i = 0; i < count; i++) {
        const char *module = module_name(family, checkpoint->table.config.head, parameter->role, i);
        pieces[i] =
            (Piece){name_of(family, parameter->role, parameter->layer, module, parameter->bias),
                    shape, parameter->offset + (size_t)i * tensor_shape_size(&shape)};
    }
    return count;
}

static const char *without_prefix(const Family *family, const char *name) {
    const char *prefix = ROW_WITH(family, prefix)->prefix;
    return strncmp(name, prefix, strlen(prefix)) == 0 ? name + strlen(prefix) : name;
}

const Tensor *family_find(const Family *family, const TensorFile *file, TensorName name) {
    const Tensor *tensor = tensor_file_find(file, name.text);
    return tensor ? tensor : tensor_file_find(file, without_prefix(family, name.text));
}

const Tensor *family_find_weight(const Family *family, const TensorFile *file, ModuleRole role,
                                 int layer) {
    return family_find(family, file, first_weight_of(family, role, layer));
}

/* The encoder owns the names that open with the same word as one of its modules does. */
bool family_encoder_owns(const Family *family, const char *name) {
    name = without_prefix(family, name);
    for (ModuleRole role = 0; role < ROLE_COUNT; role++) {
        TensorName whole = first_weight_of(family, role, 0);
        const char *own = without_prefix(family, whole.text);
        if (ROLE_TRAITS[role].scope != SCOPE_HEAD && strncmp(name, own, strcspn(own, ".") + 1) == 0)
            return fnmatch("*_ids", name, 0) != 0; /* position_ids and its like are constants */
    }
    return false;
}

/* Counting, rather than asking for one tensor that marks the family, lets a file that lacks any one
 * tensor be told which. */
const Family *family_of_file(const TensorFile *file, const Family *favourite) {
    const Family *best = NULL;
    int most = 0;
    for (const Family *family = FAMILIES; family < FAMILIES + FAMILY_COUNT; family++) {
        int found = 0;
        for (ModuleRole role = 0; role < ROLE_COUNT; role++)
            found +=
                ROLE_TRAITS[role].scope != SCOPE_HEAD && family_find_weight(family, file, role, 0);
        if (found > most || (found == most && best && family == favourite)) {
            best = family;
            most = found;
        }
    }
    return best;
}

/* Returns 0 unless the tensor is a matrix of this width. */
static size_t rows_of(const Tensor *tensor, int width) {
    bool fits = tensor && tensor->shape.rank == 2 && tensor->shape.extents[1] == (size_t)width;
    return fits ? tensor->shape.extents[0] : 0;
}

KnownModel family_recognise_shape(const Family *family, const TensorFile *file) {
    const Tensor *words = family_find_weight(family, file, ROLE_WORD_EMBEDDINGS, 0);
    const Tensor *positions = family_find_weight(family, file, ROLE_POSITION_EMBEDDINGS, 0);
    for (const KnownModel *known = FAMILIES->known; known->name; known++) {
        KnownModel model = *known;
        const Tensor *last = family_find_weight(family, file, ROLE_UP, model.layers - 1);
        size_t vocabulary = rows_of(words, model.hidden);
        model.vocab_size = (int)vocabulary;
        if (vocabulary > 0 && vocabulary <= MOST_WORDS &&
            rows_of(positions, model.hidden) ==
                (size_t)family_key(family, CONFIG_POSITIONS).by_default &&
            rows_of(last, model.hidden) == (size_t)model.intermediate &&
            !family_find_weight(family, file, ROLE_UP, model.layers))
            return model;
    }
    return (KnownModel){0};
}
