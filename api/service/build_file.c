#include "service/build_file.h"

#include "base/clock.h"
#include "base/encoding.h"
#include "base/id.h"
#include "base/log.h"
#include "base/text.h"
#include "service/name.h"
#include "store/build_files.h"
#include "stored.pb-c.h"

#define TICKET_OWNER "build upload"
#define UPLOAD_PATIENCE_MS (INT64_C(6) * 3600 * 1000)
#define MAX_FILE_GIB 4
#define MAX_TENANT_GIB 16
#define GIB (INT64_C(1) << 30)

static const struct field link_fields[] = {
    TEMPLATE_FIELD(struct build_file_args),
    { "hash", FIELD_TEXT, offsetof(struct build_file_args, hash),
      "Your name for the content, which must change whenever that does.", .required = true },
    { 0 },
};

static const struct field upload_fields[] = {
    { "ticket", FIELD_TEXT, offsetof(struct build_upload_args, ticket),
      "As it is in the URL given.", .required = true },
    { 0 },
};

const struct action build_file_link_action = {
    "build.link",
    "Say whether a build's files are there, and where to upload them.",
    SCOPE_TEMPLATE_WRITE,
    link_fields,
    sizeof(struct build_file_args),
};
const struct action build_upload_action = {
    "build.upload", "Upload a tar file for a build.", SCOPE_PUBLIC,
    upload_fields,  sizeof(struct build_upload_args),
};

int build_file_link(struct call *call, const struct build_file_args *args,
                    struct build_file_link *out, struct error *err)
{
    struct name_record name;
    if (name_check_word("hash", args->hash, err) < 0 ||
        tag_find_name(call, args->template_ref, &name, err) < 0)
        return -1;
    auto_store struct store *db = store_acquire(call->app->pool, err);
    if (!db)
        return -1;
    out->is_present =
        store_build_file_use(db, name.id, args->hash, call->arena, &(const char *){ 0 }, err) == 0;
    if (!out->is_present && err->code != ERR_NOT_FOUND)
        return -1;

    Stored__UploadTicket ticket = STORED__UPLOAD_TICKET__INIT;
    ticket.secret_id = (char *)call->caller.secret_id;
    ticket.name_id = (char *)name.id;
    ticket.hash = (char *)args->hash;
    ticket.expires_ms = clock_unix_ms() + UPLOAD_PATIENCE_MS;
    struct bytes sealed =
        keyring_seal(&call->app->keyring, TICKET_OWNER, &ticket.base, call->arena);
    auto_buffer struct buffer text = { 0 };
    hex_encode(&text, sealed.data, sealed.len);
    out->ticket = arena_strdup(call->arena, text.data);
    return 0;
}

struct build_upload {
    struct call *call;
    struct id id;
    struct buffer piece;
    int64_t piece_count;
    bool is_finished;
};

static void upload_release(void *untyped)
{
    struct build_upload *upload = untyped;
    buffer_release(&upload->piece);
    if (upload->is_finished)
        return;
    struct error err;
    auto_store struct store *db = store_acquire(upload->call->app->pool, &err);
    if (!db || store_build_file_delete(db, upload->id.text, &err) < 0)
        log_warn("an unfinished upload stays for a day: %s", err.message);
}

static const Stored__UploadTicket *open_ticket(struct call *call, const char *text,
                                               struct error *err)
{
    auto_buffer struct buffer sealed = { 0 };
    const Stored__UploadTicket *ticket = NULL;
    if (hex_decode(&sealed, text, strlen(text)))
        ticket = keyring_open(&call->app->keyring, TICKET_OWNER,
                              (struct bytes){ buffer_text(&sealed), sealed.len },
                              &stored__upload_ticket__descriptor, call->arena, err);
    if (ticket && ticket->expires_ms > clock_unix_ms())
        return ticket;
    error_format(err, ERR_UNAUTHENTICATED, "the upload's URL is wrong or has expired");
    return NULL;
}

static int check_size(int64_t size, struct error *err)
{
    if (size > MAX_FILE_GIB * GIB)
        return error_set(err, ERR_TOO_LARGE, "an upload can have at most %d GiB", MAX_FILE_GIB);
    return 0;
}

struct build_upload *build_upload_begin(struct call *call, const struct build_upload_args *args,
                                        struct error *err)
{
    const struct delegation delegation = { "upload", .scopes = SCOPE_BIT(SCOPE_TEMPLATE_WRITE) };
    const Stored__UploadTicket *ticket = open_ticket(call, args->ticket, err);
    if (!ticket || call_delegate(call, ticket->secret_id, delegation, err) < 0 ||
        check_size(args->announced_size, err) < 0)
        return NULL;

    struct build_upload *upload = ARENA_NEW(call->arena, struct build_upload, 1);
    *upload = (struct build_upload){ call, id_new() };
    auto_store struct store *db = store_acquire(call->app->pool, err);
    if (!db || call_audit(call, db, NULL, ticket->name_id, err) < 0 ||
        store_build_file_begin(db, upload->id.text, ticket->name_id, ticket->hash, err) < 0)
        return NULL;
    arena_defer(call->arena, upload_release, upload);
    return upload;
}

static int store_piece(struct build_upload *upload, struct error *err)
{
    struct bytes piece = { buffer_text(&upload->piece), upload->piece.len };
    if (check_size((int64_t)(upload->piece_count * BUILD_PIECE_BYTES + piece.len), err) < 0)
        return -1;

    int64_t tenant_bytes;
    auto_store struct store *db = store_acquire(upload->call->app->pool, err);
    if (!db || store_build_file_append(db, upload->id.text, upload->piece_count++, piece,
                                       &tenant_bytes, err) < 0)
        return -1;
    buffer_consume(&upload->piece, piece.len);
    if (tenant_bytes > MAX_TENANT_GIB * GIB)
        return error_set(err, ERR_TOO_LARGE,
                         "a tenant's uploads of the last day can have at most %d GiB; deleting a "
                         "template frees its own",
                         MAX_TENANT_GIB);
    return 0;
}

int build_upload_write(struct build_upload *upload, struct bytes data, struct error *err)
{
    for (size_t done = 0, len; done < data.len; done += len) {
        if (upload->piece.len == BUILD_PIECE_BYTES && store_piece(upload, err) < 0)
            return -1;
        len = MIN(data.len - done, BUILD_PIECE_BYTES - upload->piece.len);
        buffer_append(&upload->piece, (const char *)data.data + done, len);
    }
    return 0;
}

int build_upload_finish(struct build_upload *upload, struct error *err)
{
    if (upload->piece.len == 0)
        return error_set(err, ERR_INVALID, "the upload is empty");
    if (store_piece(upload, err) < 0)
        return -1;
    auto_store struct store *db = store_acquire(upload->call->app->pool, err);
    if (!db || store_build_file_finish(db, upload->id.text, upload->piece_count, err) < 0)
        return -1;
    upload->is_finished = true;
    return 0;
}
