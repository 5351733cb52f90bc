/* The calls on names. Contents travel in file_reader.c and file_writer.c. */
#include "service/files.h"

#include "service/guest.h"

static const Guest__Entry *call_for_entry(struct call *call, struct sandbox *sandbox,
                                          const char *subject, const Guest__Request *request,
                                          struct error *err)
{
    Guest__Reply *reply = guest_call(call, sandbox, subject, request, err);
    return GUEST_RESULT(reply, ENTRY, entry, err);
}

const Guest__Entry *files_stat(struct call *call, struct sandbox *sandbox, struct file_ref file,
                               struct error *err)
{
    Guest__Stat stat = GUEST__STAT__INIT;
    stat.path = (char *)file.path;
    stat.user = guest_user(call, sandbox, file.user, err);
    if (!stat.user)
        return NULL;
    return call_for_entry(call, sandbox, file.path, GUEST_REQUEST(STAT, stat, &stat), err);
}

const Guest__Entry *files_make_dir(struct call *call, struct sandbox *sandbox, struct file_ref file,
                                   struct error *err)
{
    Guest__MakeDir make = GUEST__MAKE_DIR__INIT;
    make.path = (char *)file.path;
    make.user = guest_user(call, sandbox, file.user, err);
    if (!make.user)
        return NULL;
    return call_for_entry(call, sandbox, file.path, GUEST_REQUEST(MAKE_DIR, make_dir, &make), err);
}

const Guest__Entry *files_move(struct call *call, struct sandbox *sandbox, struct file_ref file,
                               const char *destination, struct error *err)
{
    Guest__Move move = GUEST__MOVE__INIT;
    move.path = (char *)file.path;
    move.destination = (char *)destination;
    move.user = guest_user(call, sandbox, file.user, err);
    if (!move.user)
        return NULL;
    const char *subject = arena_printf(call->arena, "%s -> %s", file.path, destination);
    return call_for_entry(call, sandbox, subject, GUEST_REQUEST(MOVE, move, &move), err);
}

int files_remove(struct call *call, struct sandbox *sandbox, struct file_ref file,
                 struct error *err)
{
    Guest__Remove remove = GUEST__REMOVE__INIT;
    remove.path = (char *)file.path;
    remove.user = guest_user(call, sandbox, file.user, err);
    if (!remove.user)
        return -1;
    return guest_call(call, sandbox, file.path, GUEST_REQUEST(REMOVE, remove, &remove), err) ? 0
                                                                                             : -1;
}

int files_list(struct call *call, struct sandbox *sandbox, struct file_ref folder, uint32_t depth,
               uint32_t limit, struct entry_list *out, struct error *err)
{
    Guest__List list = GUEST__LIST__INIT;
    list.path = (char *)folder.path;
    list.depth = depth;
    list.limit = limit + 1;
    list.user = guest_user(call, sandbox, folder.user, err);
    struct guest *guest = list.user ? guest_begin(call, sandbox, folder.path, err) : NULL;
    if (!guest)
        return -1;
    guest->root = folder.root;

    auto_buffer struct buffer entries = { 0 };
    size_t count = 0;
    Guest__Reply *reply = guest_ask(guest, GUEST_REQUEST(LIST, list, &list), REPLY_KEPT, err);
    for (;; reply = guest_receive(guest, REPLY_KEPT, err)) {
        const Guest__EntryList *batch = GUEST_RESULT(reply, ENTRY_LIST, entry_list, err);
        if (!batch)
            return -1;
        buffer_append(&entries, batch->entries, batch->n_entries * sizeof *batch->entries);
        count += batch->n_entries;
        if (!reply->more || count > list.limit)
            break;
    }
    *out = (struct entry_list){ arena_memdup(call->arena, entries.data, entries.len),
                                MIN(count, limit), count > limit };
    return 0;
}
