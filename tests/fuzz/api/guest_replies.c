/* A guest's frames: whatever they hold becomes valid JSON, within the room that was allowed. */
#include "base/encoding.h"
#include "core/json.h"
#include "envd/entry.h"
#include "fuzz.h"
#include "mcp/excerpt.h"
#include "wire/frame.h"
#include "wire/guest.h"

#define BUDGET 96
#define NOTES_LEN 400 /* of the sentences that say what an excerpt leaves out */

static void check_json(struct buffer *text)
{
    json_auto_t *json = json_loadb(text->data, text->len, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
    assert(json);
    buffer_release(text);
}

static void check_reply(const Guest__Reply *reply, struct excerpt *excerpt)
{
    struct buffer text = { 0 };
    if (reply->result_case == GUEST__REPLY__RESULT_ENTRY) {
        entry_append(&text, reply->entry);
        check_json(&text);
        entry_append_written(&text, reply->entry);
        check_json(&text);
    } else if (reply->result_case == GUEST__REPLY__RESULT_CHANGE_LIST) {
        for (size_t i = 0; i < reply->change_list->n_changes; i++) {
            change_append(&text, reply->change_list->changes[i]);
            check_json(&text);
        }
    } else if (reply->result_case == GUEST__REPLY__RESULT_OUTPUT) {
        struct bytes data = { reply->output->data.data, reply->output->data.len };
        json_quote(&text, data.data, data.len);
        check_json(&text);
        excerpt_take(excerpt, reply->output->offset, data);
    }

    struct error err = { 0 };
    if (fault_check(reply->fault, &err) < 0)
        assert(error_form(err.code)->http_status >= 400);
}

void fuzz(struct bytes input, struct arena *arena)
{
    auto_excerpt struct excerpt excerpt = { BUDGET, .keeps_tail = take_byte(&input) & 1 };
    struct error err = { 0 };
    for (struct bytes body; frame_find(input, GUEST_FRAME_MAX, &body, &err) > 0;) {
        const Guest__Reply *reply = message_unpack(arena, &guest__reply__descriptor, body, &err);
        if (succeeds(reply ? 0 : -1, &err))
            check_reply(reply, &excerpt);
        take_bytes(&input, FRAME_HEADER_LEN + body.len, arena);
    }

    auto_buffer struct buffer shown = { 0 };
    excerpt_show(&excerpt, true, &shown);
    assert(shown.len <= BUDGET + NOTES_LEN);
}
