/* A data file that starts from CSV, TSV or gzip. What follows reading is fuzz_dataset.c's. */
#include "data/reading/read.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/parts.h"
#include "trainer/resume/upgrade.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    if (text_starts_with((Text){(const char *)bytes, size},
                         "PAR1")) /* which is DuckDB's to parse */
        return 0;
    PartFile file = part_file((Text){(const char *)bytes, size});
    Error error = {0};
    Dataset dataset;
    if (dataset_read_as(&dataset, DATASET_QUESTIONS, file.path, false, &error))
        REQUIRE(upgrade_hash_dataset(&dataset) != 0);
    else
        REQUIRE(error.kind == ERROR_INPUT && strstr(error.message, file.path));
    dataset_free(&dataset);
    close(file.descriptor);
    return 0;
}
