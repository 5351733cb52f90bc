/* The node asks through the journal and asks again, so the scheduler need remember nothing. */
#include <sys/eventfd.h>

#include "base/text.h"
#include "base/thread.h"
#include "build/build.h"

#define ASK_AGAIN_MS 5000

void build_take_piece(struct build *build, const Build__Piece *piece)
{
    auto_arena struct arena arena = { 0 };
    struct bytes packed = message_pack(&arena, &piece->base);
    WITH_LOCK(&build->inbox_lock);
    buffer_consume(&build->inbox, build->inbox.len);
    buffer_append(&build->inbox, packed.data, packed.len);
    eventfd_write(build->inbox_bell, 1);
}

static Build__Piece *empty_inbox(struct build *build, struct arena *arena, struct error *err)
{
    WITH_LOCK(&build->inbox_lock);
    eventfd_read(build->inbox_bell, &(eventfd_t){ 0 });
    return message_unpack(arena, &build__piece__descriptor,
                          (struct bytes){ build->inbox.data, build->inbox.len }, err);
}

static Build__Piece *await_piece(struct build *build, const Build__Piece *wanted,
                                 struct arena *arena, struct error *err)
{
    struct patience brief = { MIN(build->patience.deadline, deadline_in(ASK_AGAIN_MS)),
                              build->patience.cancel_fd };
    while (patience_wait(brief, build->inbox_bell, err) == 0) {
        Build__Piece *piece = empty_inbox(build, arena, err);
        if (piece && piece->number == wanted->number && text_equal(piece->file_id, wanted->file_id))
            return piece;
    }
    return NULL;
}

int build_fetch_file(struct build *build, const Build__File *file, piece_sink *sink, void *context,
                     struct error *err)
{
    Build__Piece wanted = BUILD__PIECE__INIT;
    wanted.sandbox_id = build->order->sandbox_id;
    wanted.file_id = file->id;
    Control__BuildReport report = CONTROL__BUILD_REPORT__INIT;
    report.news_case = CONTROL__BUILD_REPORT__NEWS_WANTED;
    report.wanted = &wanted;

    while (patience_check(build->patience, err) == 0) {
        transcript_report(&build->transcript, &report);
        auto_arena struct arena arena = { 0 };
        const Build__Piece *piece = await_piece(build, &wanted, &arena, err);
        if (!piece && err->code == ERR_TIMEOUT)
            continue;
        if (piece && piece->is_missing)
            return error_set(err, ERR_NOT_FOUND, "its uploaded files have been deleted");
        if (!piece || sink(context, (struct bytes){ piece->data.data, piece->data.len }, err) < 0)
            return -1;
        if (piece->is_last)
            return 0;
        wanted.number++;
    }
    return -1;
}
