#include "fleet.h"

#include <sodium.h>
#include <utlist.h>

#include "base/id.h"
#include "base/log.h"
#include "wire/protocol.h"

struct peer *fleet_find(struct scheduler *scheduler, const char *node_id)
{
    struct peer *peer;
    HASH_FIND_STR(scheduler->peers, node_id, peer);
    return peer;
}

bool fleet_sample(struct scheduler *scheduler, struct node_sample *out)
{
    size_t total = HASH_COUNT(scheduler->peers);
    if (total <= NODE_SAMPLE_SIZE)
        return false;
    out->count = 0;
    for (size_t seen = 0; seen < total && out->count < NODE_SAMPLE_SIZE; seen++) {
        struct peer *peer = scheduler->next_sampled ?: scheduler->peers;
        scheduler->next_sampled = peer->hh.next;
        if (peer->conversation.ready && !peer->is_removed)
            out->ids[out->count++] = peer->id;
    }
    return true;
}

void peer_forget_conversation(struct peer *peer)
{
    arena_release(&peer->conversation.arena);
    peer->conversation = (struct conversation){ 0 };
}

/* NULL for a node that is removed. */
static void follow_address(struct peer *peer, const char *address)
{
    struct error err;
    peer->is_removed = !address;
    if (line_aim(&peer->line, address, &err) < 0)
        log_error("node %s: %s", peer->id, err.message);
}

static void adopt_record(struct scheduler *scheduler, const struct node_record *record)
{
    struct peer *peer = fleet_find(scheduler, record->id);
    if (!peer) {
        peer = xcalloc(1, sizeof *peer);
        peer->id = xstrdup(record->id);
        HASH_ADD_KEYPTR(hh, scheduler->peers, peer->id, strlen(peer->id), peer);
    }
    follow_address(peer, record->is_removed ? NULL : record->control_url);
    peer->is_listed = true;
    peer->has_doomed_strays = record->has_doomed_strays;
    if (record->credential_hash.len == sizeof peer->credential_hash)
        memcpy(peer->credential_hash, record->credential_hash.data, sizeof peer->credential_hash);
    if (peer->epoch != scheduler->epoch) {
        peer->epoch = scheduler->epoch;
        peer->cursor = record->journal_cursor;
        peer->silent_ms = 0;
        peer_forget_conversation(peer);
    }
}

int fleet_roll_call(struct scheduler *scheduler, struct error *err)
{
    auto_arena struct arena arena = { 0 };
    struct node_record *records;
    size_t count;
    if (store_nodes_list(scheduler->db, scheduler->settings.region, &arena, &records, &count, err))
        return -1;
    for (struct peer *peer = scheduler->peers; peer; peer = peer->hh.next)
        peer->is_listed = false;
    for (size_t i = 0; i < count; i++)
        adopt_record(scheduler, &records[i]);

    /* The rest stay in the table, since calls may point to them. */
    for (struct peer *peer = scheduler->peers; peer; peer = peer->hh.next) {
        if (!peer->is_listed)
            follow_address(peer, NULL);
    }
    return 0;
}

void fleet_release(struct scheduler *scheduler)
{
    /* To release a line is to wait for its dial, and the others must not begin more meanwhile. */
    for (struct peer *each = scheduler->peers; each; each = each->hh.next)
        follow_address(each, NULL);

    struct peer *peer = scheduler->peers;
    HASH_CLEAR(hh, scheduler->peers);
    for (struct peer *next; peer; peer = next) {
        next = peer->hh.next;
        line_release(&peer->line);
        peer_forget_conversation(peer);
        free(peer->id);
        free(peer);
    }
}

struct rpc_call *peer_call(struct scheduler *scheduler, struct peer *peer, int64_t timeout_ms,
                           int (*conclude)(struct scheduler *, struct rpc_call *, struct error *))
{
    struct rpc_call *call = xcalloc(1, sizeof *call);
    call->peer = peer;
    call->timeout_ms = timeout_ms;
    call->conclude = conclude;

    Control__Request *request = &call->request;
    control__request__init(request);
    request->version = CONTROL_VERSION;
    request->credential_hash =
        (ProtobufCBinaryData){ sizeof peer->credential_hash, peer->credential_hash };
    request->cluster_id = arena_strdup(&call->arena, scheduler->cluster.id);
    request->region = (char *)scheduler->settings.region;
    request->epoch = scheduler->epoch;
    DL_APPEND(scheduler->outbox, call);
    return call;
}

void peer_authenticate(struct rpc_call *call)
{
    const Control__Reply *reply = call->reply;
    if (!reply)
        return;
    uint8_t hash[crypto_hash_sha256_BYTES];
    crypto_hash_sha256(hash, (const uint8_t *)reply->credential, strlen(reply->credential));
    if (!call->peer->is_removed &&
        secret_equal(hash, sizeof hash, call->peer->credential_hash, sizeof hash))
        return;

    error_format(&call->failure, ERR_UNAUTHENTICATED, "it did not show its credential%s%s",
                 reply->fault ? ": " : "", reply->fault ? reply->fault->message : "");
    call->reply = NULL;
}
