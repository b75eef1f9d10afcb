#include "data/bulk.h"

#include <fcntl.h>
#include <stdalign.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "base/numbers.h"

enum { ON_HEAP = -1, LEAST_POOL_BLOCK = 4096, MOST_POOL_BLOCK = 256 << 20 };

/* The header that precedes a block's items. */
typedef struct {
    alignas(16) size_t size; /* with this header */
    int descriptor;          /* of the scratch file, or ON_HEAP */
} Block;

const char *bulk_directory(void) {
    const char *chosen = getenv("TMPDIR");
    return chosen && *chosen ? chosen : "/var/tmp";
}

/* Not O_TMPFILE, which network file systems lack. */
static int open_scratch(void) {
    Path path = path_join(bulk_directory(), "bert-squad-XXXXXX");
    int descriptor = mkostemp(path.text, O_CLOEXEC);
    if (descriptor >= 0)
        unlink(path.text);
    return descriptor;
}

static void release(Block *block) {
    if (!block || block->descriptor == ON_HEAP) {
        free(block);
        return;
    }
    close(block->descriptor);
    munmap(block, block->size);
}

/* The disk's room is taken beforehand: a mapping could report its lack only by SIGBUS. */
static Block *extend_in_scratch(Block *block, size_t size) {
    if (posix_fallocate(block->descriptor, (off_t)block->size, (off_t)(size - block->size)) != 0)
        return NULL;
    Block *moved = mremap(block, block->size, size, MREMAP_MAYMOVE);
    return moved == MAP_FAILED ? NULL : moved;
}

static Block *create_in_scratch(size_t size) {
    int descriptor = open_scratch();
    if (descriptor < 0)
        return NULL;
    Block *block = posix_fallocate(descriptor, 0, (off_t)size) == 0
                       ? mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0)
                       : MAP_FAILED;
    if (block == MAP_FAILED) {
        close(descriptor);
        return NULL;
    }
    block->descriptor = descriptor;
    return block;
}

static Block *create_on_heap(size_t size) {
    Block *block = calloc(1, size);
    if (block)
        block->descriptor = ON_HEAP;
    return block;
}

/* `old` may be NULL. On failure it stays as it is. */
static Block *enlarge(Block *old, size_t size) {
    bool mapped = old && old->descriptor != ON_HEAP;
    Block *block = mapped ? extend_in_scratch(old, size) : NULL;
    if (block)
        return block;
    if (!mapped && size > BULK_MOST_HEAP_BYTES)
        block = create_in_scratch(size);
    if (!block && old && !mapped)
        return realloc(old, size);
    block = block ? block : create_on_heap(size);
    if (block && old) {
        memcpy(block + 1, old + 1, old->size - sizeof *old);
        release(old);
    }
    return block;
}

static void *resize(void *items, size_t count, size_t size, Error *error) {
    bool countable = count <= (PTRDIFF_MAX - sizeof(Block)) / size;
    size_t bytes = sizeof(Block) + count * size;
    Block *block = countable ? enlarge(items ? (Block *)items - 1 : NULL, bytes) : NULL;
    if (!block) {
        error_set(error, ERROR_SYSTEM,
                  "out of memory while asking for %.1f MiB to hold the data. Free some memory, or "
                  "make room in %s, where large data is kept (TMPDIR names another folder).",
                  (double)count * (double)size / (1 << 20), bulk_directory());
        return NULL;
    }
    block->size = bytes;
    return block + 1;
}

/* A pointer past the end of an empty block would hide it from LeakSanitizer. */
void *bulk_allocate(size_t count, size_t size, Error *error) {
    return resize(NULL, MAX_OF(count, 1), size, error);
}

/* By a quarter and not twofold, since unused room in a scratch file is taken from the disk. */
void *bulk_grow(void *items, size_t *capacity, size_t needed, size_t size, Error *error) {
    if (items && needed <= *capacity)
        return items;
    size_t count = MAX_OF(needed, *capacity + *capacity / 4 + 16);
    void *grown = resize(items, count, size, error);
    if (grown)
        *capacity = count;
    return grown;
}

void bulk_free(void *items) {
    if (items)
        release((Block *)items - 1);
}

void *bulk_append(void *items, size_t *count, const void *more, size_t more_count, size_t size,
                  Error *error) {
    size_t capacity = (((Block *)items - 1)->size - sizeof(Block)) / size;
    char *grown = bulk_grow(items, &capacity, *count + more_count, size, error);
    if (!grown) {
        bulk_free(items);
        return NULL;
    }
    memcpy(grown + *count * size, more, more_count * size);
    *count += more_count;
    return grown;
}

typedef struct PoolBlock {
    struct PoolBlock *older;
    size_t size;
    alignas(16) char bytes[];
} PoolBlock;

/* Each block doubles the pool, so less than twice the heap's limit for one block lies there. */
static bool add_block(Pool *pool, size_t needed, Error *error) {
    size_t size = MIN_OF(MAX_OF(pool->size, LEAST_POOL_BLOCK), MOST_POOL_BLOCK);
    size = MAX_OF(size, needed);
    PoolBlock *block = bulk_allocate(sizeof *block + size, 1, error);
    if (!block)
        return false;
    block->older = pool->newest;
    block->size = size;
    *pool = (Pool){block, .size = pool->size + size};
    return true;
}

void *pool_allocate(Pool *pool, size_t size, size_t alignment, Error *error) {
    pool->used = (pool->used + alignment - 1) & ~(alignment - 1);
    if ((!pool->newest || pool->used + size > pool->newest->size) && !add_block(pool, size, error))
        return NULL;
    pool->used += size;
    return pool->newest->bytes + pool->used - size;
}

const char *pool_copy(Pool *pool, Text text, Error *error) {
    char *copy = pool_allocate(pool, text.size + 1, 1, error); /* which is zeroed */
    return copy ? memcpy(copy, text.bytes, text.size) : NULL;
}

void pool_take_over(Pool *pool, Pool *other) {
    PoolBlock **end = &pool->newest;
    while (*end)
        end = &(*end)->older;
    *end = other->newest;
    pool->used = pool->size > 0 ? pool->used : other->used;
    pool->size += other->size;
    *other = (Pool){0};
}

bool pool_lacks_scratch(const Pool *pool) {
    const Block *block = pool->newest ? (const Block *)pool->newest - 1 : NULL;
    return block && block->size > BULK_MOST_HEAP_BYTES && block->descriptor == ON_HEAP;
}

void pool_free(Pool *pool) {
    for (PoolBlock *block = pool->newest, *older = NULL; block; block = older) {
        older = block->older;
        bulk_free(block);
    }
    *pool = (Pool){0};
}
