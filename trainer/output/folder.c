#include "trainer/output/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/numbers.h"
#include "base/text.h"
#include "data/reading/read.h"
#include "trainer/output/manifest.h"
#include "trainer/output/publish.h"

/* A run that was just killed holds its lock until the driver has cleaned up. */
enum { LOCK_TRIES = 40, LOCK_PAUSE_MICROSECONDS = 50000 };

#define PARTIAL_STATE_PATH STATE_FOLDER "/." STATE_FILE ".partial"

static bool cannot_write(const char *directory, Error *error) {
    return FAIL_INPUT(error, "%s: cannot be written: %s. Choose another --output_dir.", directory,
                      strerror(errno));
}

/* A file is locked, since NFS does not share a lock on a directory. It is never closed. */
bool folder_lock(const char *directory, Error *error) {
    if (!file_make_directory(directory, error))
        return false;
    int lock =
        open(path_join(directory, RESULTS_LOCK_FILE).text, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (lock < 0)
        return cannot_write(directory, error);
    for (int tries = 0; tries < LOCK_TRIES; tries++) {
        /* Some cluster file systems have no locks, which is no reason to refuse them. */
        if (flock(lock, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK)
            return publish_complete_pending(directory, error);
        usleep(LOCK_PAUSE_MICROSECONDS);
    }
    close(lock);
    return FAIL_INPUT(error,
                      "%s: is in use by another run. Wait for that to end, or choose another "
                      "--output_dir.",
                      directory);
}

static bool same_file(const char *first, const char *second) {
    struct stat a;
    struct stat b;
    return stat(first, &a) == 0 && stat(second, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

/* Whatever its weights are called, a model's config and vocabulary lie beside them. */
static bool check_starting_model(const FolderRequest *request, Error *error) {
    Path model;
    snprintf(model.text, sizeof model.text, "%s", request->model_file ? request->model_file : "");
    return !request->model_file || !same_file(dirname(model.text), request->directory) ||
           FAIL_INPUT(error,
                      "%s: holds the model to start from, whose files saving would overwrite. "
                      "Choose another --output_dir.",
                      request->directory);
}

/* The results would be read as shards by the next run. */
static bool check_folder_is_no_input(const FolderRequest *request, Error *error) {
    for (int i = 0; i < request->input_count; i++)
        if (same_file(request->inputs[i].path, request->directory))
            return FAIL_INPUT(error,
                              "%s: is this run's input, as a folder of shards. Choose another "
                              "--output_dir.",
                              request->directory);
    return true;
}

/* Files are compared, and not paths, so that no link hides one. */
static bool check_is_no_input(const FolderRequest *request, const char *path, Error *error) {
    for (const InputFile *input = request->inputs; input < request->inputs + request->input_count;
         input++)
        if (same_file(input->path, path))
            return FAIL_INPUT(error,
                              "%s: is this run's %s%s, and would be replaced by its results. Move "
                              "it, or choose another --output_dir.",
                              path, input->flag ? "--" : "", input->flag ? input->flag : "input");
    return true;
}

/* Adds to `*roles` those of the folder's files. */
static bool check_inputs(const FolderRequest *request, unsigned *roles, Error *error) {
    unsigned replaced = request->trains   ? OUTDATED_BY_MODEL | FILE_PROGRESS
                        : request->splits ? FILE_SPLIT
                                          : OUTDATED_BY_ANSWERS;
    Listing listing;
    bool ok = file_list(&listing, request->directory, error);
    for (int i = 0; ok && i < listing.count; i++) {
        const char *name = listing.entries[i]->d_name;
        *roles |= file_role(name);
        ok = !(file_role(name) & replaced) ||
             check_is_no_input(request, path_join(request->directory, name).text, error);
    }
    listing_free(&listing);
    return ok;
}

static bool check_earlier_run(const FolderRequest *request, bool holds_model, Error *error) {
    if (request->earlier == EARLIER_SAVE)
        return true;
    bool holds_save = file_exists(path_join(request->directory, STATE_PATH).text);
    if (holds_save && request->resume)
        return FAIL_INPUT(error,
                          "%s: another run saved there while this one was starting. Run the same "
                          "command again.",
                          request->directory);
    if (request->overwrite)
        return true;
    if (holds_save)
        return FAIL_INPUT(error,
                          "%s: holds a saved run. Add --resume to go on with it or "
                          "--overwrite_output_dir to discard it, or choose another --output_dir.",
                          request->directory);
    return request->earlier == EARLIER_ATTEMPT || !holds_model ||
           FAIL_INPUT(error,
                      "%s: holds a finished model%s. Choose another --output_dir, or add "
                      "--overwrite_output_dir to replace it.",
                      request->directory,
                      request->resume ? " with other inputs, settings or steps" : "");
}

/* Runs that were scored on one split cannot be compared with runs on the next. */
static bool check_earlier_split(const FolderRequest *request, bool holds_split, Error *error) {
    return !holds_split || request->overwrite ||
           FAIL_INPUT(error,
                      "%s: already holds a train or dev file. Choose another --output_dir, or add "
                      "--overwrite_output_dir to replace both.",
                      request->directory);
}

static double bytes_in(const char *directory, const char *name) {
    return (double)file_size(path_join(directory, name).text);
}

/* What a crash left is about to be removed, and a save is either that or the run's own. */
static double count_own_bytes(const FolderRequest *request) {
    const char *directory = request->directory;
    Path staging = path_join(directory, STAGING_FOLDER);
    Listing staged;
    Error absent;
    file_list(&staged, staging.text, &absent);
    double bytes = 0;
    for (int i = 0; i < staged.count; i++)
        bytes += bytes_in(staging.text, staged.entries[i]->d_name);
    listing_free(&staged);
    if (!request->trains)
        return bytes;
    bool save_is_counted = request->earlier != EARLIER_SAVE || request->size.state_bytes > 0;
    return bytes + bytes_in(directory, PARTIAL_STATE_PATH) +
           (save_is_counted ? bytes_in(directory, STATE_PATH) : 0);
}

static bool check(const FolderRequest *request, Error *error) {
    const char *directory = request->directory;
    if (!file_is_directory(directory))
        return room_check(directory, request->size, 0, error);
    unsigned roles = 0;
    return check_starting_model(request, error) && check_folder_is_no_input(request, error) &&
           check_inputs(request, &roles, error) &&
           (!request->trains || check_earlier_run(request, roles & FILE_WEIGHTS, error)) &&
           (!request->splits || check_earlier_split(request, roles & FILE_SPLIT, error)) &&
           (access(directory, W_OK) == 0 || cannot_write(directory, error)) &&
           room_check(directory, request->size, count_own_bytes(request), error);
}

/* Once so that a refusal writes nothing, and again for what the lock's last holder left. */
bool folder_guard(const FolderRequest *request, Error *error) {
    return check(request, error) &&
           (request->locked || (folder_lock(request->directory, error) && check(request, error)));
}

/* A record may name a path that is not UTF-8. */
static cJSON *parse_record(Text text) {
    Error unread;
    if (text_check(text, RECORD_FILE, &unread))
        return json_parse(text.bytes, text.size, RECORD_FILE, &unread);
    char *escaped = escape_copy(text);
    cJSON *record = escaped ? json_parse(escaped, strlen(escaped), RECORD_FILE, &unread) : NULL;
    free(escaped);
    return record;
}

cJSON *folder_read_record(const char *directory) {
    Error unread;
    size_t size = 0;
    Path path = path_join(directory, RECORD_FILE);
    char *bytes = file_size(path.text) > 0 ? file_read(path.text, &size, &unread) : NULL;
    cJSON *record = bytes ? parse_record((Text){bytes, size}) : NULL;
    free(bytes);
    if (json_member(record, "input_hashes") && cJSON_IsString(json_member(record, "fingerprint")))
        return record;
    cJSON_Delete(record);
    return NULL;
}

/* A log and a save grow, so no manifest can vouch for them. They are a training's if the record is.
 */
static bool move_others_aside(const char *directory, bool keeps_save, Error *error) {
    static const struct {
        const char *name;
        bool is_folder;
    } entries[] = {
        {LOG_FILE, false}, {RECORD_FILE, false}, {EVENTS_FOLDER, true}, {STATE_FOLDER, true}};
    cJSON *record = folder_read_record(directory);
    bool trained_here = keeps_save || record;
    cJSON_Delete(record);
    int aside = aside_choose_number(directory);
    for (size_t i = 0; i < COUNT_OF(entries); i++) {
        Path path = path_join(directory, entries[i].name);
        bool usable = entries[i].is_folder ? file_is_directory(path.text) : trained_here;
        if (file_exists(path.text) && !usable &&
            !aside_move(directory, aside, entries[i].name, error))
            return false;
    }
    return true;
}

bool folder_begin_training(const char *directory, bool keeps_save, Error *error) {
    publish_discard_staged(directory);
    unlink(path_join(directory, PARTIAL_STATE_PATH).text);
    if (!keeps_save)
        folder_remove_state(directory);
    return move_others_aside(directory, keeps_save, error);
}

void folder_remove_state(const char *directory) {
    Path folder = path_join(directory, STATE_FOLDER);
    if (unlink(path_join(directory, STATE_PATH).text) == 0)
        file_sync_directory(folder.text);
    rmdir(folder.text);
}
