/* A guest's frames as the relay reads them: in bounded memory, and its words fit for a log. */
#include "fuzz.h"
#include "relay/dialogue.h"

static void check_words(const char *untrusted)
{
    struct guest_words words = guest_words(untrusted);
    assert(utf8_is_valid(words.text, strlen(words.text)));
    for (const unsigned char *at = (unsigned char *)words.text; *at; at++)
        assert(*at >= ' ' && *at != 0x7f);
}

void fuzz(struct bytes input, struct arena *arena)
{
    int fd = socket_of(input, arena), received;
    auto_buffer struct buffer inbox = { 0 };
    struct error err = { 0 };
    Guest__Reply *reply;
    while ((received = dialogue_receive_reply(fd, &inbox, arena, &reply, &err)) > 0) {
        if (reply->fault)
            check_words(reply->fault->message);
        if (reply->result_case != GUEST__REPLY__RESULT_NOTICE_LIST)
            continue;
        for (size_t i = 0; i < reply->notice_list->n_notices; i++)
            check_words(reply->notice_list->notices[i]->message);
    }
    assert(!succeeds(received, &err));
    assert(inbox.capacity <= 4 * DIALOGUE_MAX_REPLY);
}
