/* Stat, List and Read. */
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "file/calls.h"
#include "file/entry.h"
#include "file/path.h"
#include "wire/guest.h"

enum {
    BATCH_ENTRIES = 512,
    BATCH_BYTES = 256 * 1024,
    SNAPSHOT_MAX = 16 * 1024 * 1024
};

struct listing {
    struct session *session;
    const struct place *place;
    uint64_t left; /* until the limit */

    struct arena batch_arena;
    Guest__Entry *batch[BATCH_ENTRIES];
    size_t batch_len, batch_bytes;
};

int handle_stat(struct session *session, const Guest__Request *request, struct error *err)
{
    struct place place;

    if (place_find(&place, request->stat->path, request->stat->user, &session->arena, err) < 0)
        return -1;
    return entry_reply(session, place.path, &place.accounts, err);
}

static void put_batch(struct listing *listing, Guest__Reply *reply)
{
    reply->result_case = GUEST__REPLY__RESULT_ENTRY_LIST;
    reply->entry_list = MESSAGE_NEW(&listing->batch_arena, guest__entry_list);
    reply->entry_list->entries = listing->batch;
    reply->entry_list->n_entries = listing->batch_len;
}

static int add_entry(struct listing *listing, Guest__Entry *entry, struct error *err)
{
    Guest__Reply reply = GUEST__REPLY__INIT;

    listing->left--;
    listing->batch[listing->batch_len++] = entry;
    listing->batch_bytes += guest__entry__get_packed_size(entry);
    if (listing->batch_len < BATCH_ENTRIES && listing->batch_bytes < BATCH_BYTES)
        return 0;

    put_batch(listing, &reply);
    int result = session_stream(listing->session, &reply, err);
    arena_release(&listing->batch_arena);
    listing->batch_len = listing->batch_bytes = 0;
    return result;
}

/* A file that goes while its folder is being listed is simply not in the list. */
static bool vanished(const struct error *err)
{
    return err->code == ERR_NOT_FOUND;
}

static int list_folder(struct listing *listing, const char *folder, uint32_t depth,
                       struct error *err)
{
    auto_arena struct arena arena = { 0 };
    struct names names;

    if (path_list(folder, &names, &arena, err) < 0)
        return -1;
    for (size_t i = 0; i < names.count && listing->left > 0; i++) {
        const char *path = path_join(folder, names.items[i], &arena);
        Guest__Entry *entry =
            entry_describe(path, &listing->place->accounts, &listing->batch_arena, err);
        if (!entry && vanished(err))
            continue;
        if (!entry)
            return -1;
        if (entry->is_link && listing->place->is_confined)
            entry->link_target = path_read_link(path, &listing->batch_arena);

        bool descend = depth > 1 && entry->type == GUEST__FILE_TYPE__DIRECTORY && !entry->is_link;
        if (add_entry(listing, entry, err) < 0 ||
            (descend && list_folder(listing, path, depth - 1, err) < 0 && !vanished(err)))
            return -1;
    }
    return 0;
}

static void release_arena(void *arena)
{
    arena_release(arena);
}

int list_at(struct session *session, const Guest__List *list, const struct place *place,
            struct error *err)
{
    struct listing *listing = ARENA_NEW(&session->arena, struct listing, 1);

    listing->session = session;
    listing->place = place;
    listing->left = list->limit ? list->limit : UINT64_MAX;
    arena_defer(&session->arena, release_arena, &listing->batch_arena);
    if (list_folder(listing, place->path, list->depth, err) < 0)
        return -1;
    put_batch(listing, &session->reply);
    return 0;
}

int handle_list(struct session *session, const Guest__Request *request, struct error *err)
{
    struct place place;

    if (place_find(&place, request->list->path, request->list->user, &session->arena, err) < 0)
        return -1;
    return list_at(session, request->list, &place, err);
}

/* Copies a file whose size is known only once it is read, as those of /proc and /sys are. */
static int snapshot(int *fd, const char *path, struct stat *status, struct error *err)
{
    auto_fd int copy = memfd_create("snapshot", MFD_CLOEXEC);
    char chunk[16 * KIB];
    ssize_t got;

    if (copy < 0)
        return path_fail(err, "read", path);
    status->st_size = 0;
    while ((got = read(*fd, chunk, sizeof(chunk))) > 0) {
        status->st_size += got;
        if (status->st_size > SNAPSHOT_MAX)
            return error_set(err, ERR_TOO_LARGE, "%s has no size and does not end", path);
        if (fd_write_all(copy, chunk, (size_t)got, NO_DEADLINE, err) < 0)
            return -1;
    }
    if (got < 0)
        return path_fail(err, "read", path);
    fd_release(fd);
    *fd = fd_take(&copy);
    return 0;
}

static int open_regular(const char *path, int *fd, struct stat *status, struct error *err)
{
    *fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC); /* a FIFO must not block */
    if (*fd < 0 || fstat(*fd, status) < 0)
        return path_fail(err, "read", path);
    if (S_ISDIR(status->st_mode))
        return error_set(err, ERR_INVALID, "%s is a directory", path);
    if (!S_ISREG(status->st_mode))
        return error_set(err, ERR_INVALID, "%s is not a regular file", path);
    return status->st_blocks == 0 && file_is_generated(path) ? snapshot(fd, path, status, err) : 0;
}

static int send_range(struct session *session, int fd, const char *path, uint64_t offset,
                      uint64_t left, struct error *err)
{
    auto_free uint8_t *chunk = xmalloc(MIN(left, GUEST_DATA_MAX) + 1);

    while (left > 0) {
        ssize_t got = pread(fd, chunk, MIN(left, GUEST_DATA_MAX), (off_t)offset);

        if (got < 0)
            return path_fail(err, "read", path);
        if (got == 0)
            return error_set(err, ERR_CONFLICT, "%s shrank while it was being read", path);
        if (session_stream_data(session, (struct bytes){ chunk, (size_t)got }, err) < 0)
            return -1;
        offset += (uint64_t)got;
        left -= (uint64_t)got;
    }
    return 0;
}

int read_at(struct session *session, const Guest__Read *range, const struct place *place,
            struct error *err)
{
    Guest__Reply reply = GUEST__REPLY__INIT;
    struct stat status;
    auto_fd int fd = -1;

    if (open_regular(place->path, &fd, &status, err) < 0)
        return -1;
    reply.result_case = GUEST__REPLY__RESULT_ENTRY;
    reply.entry = entry_describe(place->path, &place->accounts, &session->arena, err);
    if (!reply.entry)
        return -1;
    reply.entry->size = (uint64_t)status.st_size;
    session_send(session, &reply);

    off_t offset = range->offset < 0 ? MAX(status.st_size + range->offset, 0)
                                     : MIN(range->offset, status.st_size);
    uint64_t left = (uint64_t)(status.st_size - offset);
    return send_range(session, fd, place->path, (uint64_t)offset,
                      range->length ? MIN(range->length, left) : left, err);
}

int handle_read(struct session *session, const Guest__Request *request, struct error *err)
{
    struct place place;

    if (place_find(&place, request->read->path, request->read->user, &session->arena, err) < 0)
        return -1;
    return read_at(session, request->read, &place, err);
}
