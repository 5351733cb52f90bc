/* The relay's small parts, on real sockets. */
#include <criterion/criterion.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/text.h"
#include "relay/dialogue.h"
#include "relay/flow.h"
#include "relay/samples.h"

TestSuite(relay, .timeout = 20);

static void connect_pair(int ends[2])
{
    cr_assert_eq(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends), 0);
}

static void stall_and_resume(size_t other_loans)
{
    int source[2], sink[2];
    connect_pair(source);
    connect_pair(sink);
    size_t loans = other_loans;
    struct flow flow = { &loans };
    struct pipe_pool pool = { 0 };

    uint32_t block[1024], written = 0, read_back = 0;
    for (;; written++) {
        cr_assert_lt(written, 1024, "4 MiB went in, and none came out");
        for (size_t i = 0; i < ARRAY_LEN(block); i++)
            block[i] = written;
        if (write(source[0], block, sizeof block) < 0)
            break;
        cr_assert_eq(flow_pump(&flow, source[1], sink[0], &pool), FLOW_WAITS);
    }
    cr_expect(flow.is_stalled);
    cr_expect_eq(loans, MIN(other_loans + 1, FLOW_MAX_LOANS));
    shutdown(source[0], SHUT_WR);

    ssize_t got;
    while ((got = read(sink[1], block, sizeof block)) != 0) {
        for (ssize_t i = 0; i < got / 4; i++)
            cr_assert_eq(block[i], read_back++ / ARRAY_LEN(block));
        flow_pump(&flow, source[1], sink[0], &pool);
    }
    cr_expect_eq(read_back, written * ARRAY_LEN(block));
    cr_expect(flow.has_ended);
    cr_expect_eq(write(sink[1], "x", 1), 1, "the other direction stays open");
    cr_expect_eq(loans, other_loans);
    pipe_pool_clear(&pool);
}

Test(relay, a_flow_stops_reading_while_its_reader_stalls_and_loses_nothing)
{
    stall_and_resume(FLOW_MAX_LOANS - 1);
}

Test(relay, so_does_one_that_may_borrow_no_pipe)
{
    stall_and_resume(FLOW_MAX_LOANS);
}

Test(relay, a_flow_goes_on_when_the_node_is_out_of_descriptors)
{
    int source[2], sink[2];
    connect_pair(source);
    connect_pair(sink);
    cr_assert_eq(write(source[0], "x", 1), 1);
    size_t loans = 0;
    struct flow flow = { &loans };

    struct rlimit limit;
    cr_assert_eq(getrlimit(RLIMIT_NOFILE, &limit), 0);
    bool was_lowered = setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 0, limit.rlim_max }) == 0;
    enum flow_result result = flow_pump(&flow, source[1], sink[0], &(struct pipe_pool){ 0 });
    cr_assert(setrlimit(RLIMIT_NOFILE, &limit) == 0 && was_lowered);

    char got[2];
    cr_expect_eq(result, FLOW_WAITS);
    cr_expect(read(sink[1], got, sizeof got) == 1 && got[0] == 'x');
}

Test(relay, a_flow_ends_when_its_reader_has_gone)
{
    int source[2], sink[2];
    connect_pair(source);
    connect_pair(sink);
    signal(SIGPIPE, SIG_IGN);
    close(sink[1]);
    cr_assert_eq(write(source[0], "x", 1), 1);

    size_t loans = 0;
    struct flow flow = { &loans };
    struct pipe_pool pool = { 0 };
    cr_expect_eq(flow_pump(&flow, source[1], sink[0], &pool), FLOW_ENDED);
    cr_expect_eq(loans, 0);
    cr_expect_eq(pool.count, 0, "a pipe with bytes in it must not serve another stream");
}

Test(relay, a_frame_is_gathered_bytewise_and_what_follows_is_left)
{
    int ends[2];
    connect_pair(ends);
    auto_buffer struct buffer inbox = { 0 };
    struct bytes body;
    struct error err;
    for (const char *byte = "\0\0\0\2h", *end = byte + 5; byte < end; byte++) {
        cr_assert_eq(write(ends[0], byte, 1), 1);
        cr_assert_eq(dialogue_receive(ends[1], &inbox, 16, &body, &err), 0);
    }
    cr_assert_eq(write(ends[0], "iraw", 4), 4);
    cr_assert_eq(dialogue_receive(ends[1], &inbox, 16, &body, &err), 1);
    cr_expect(body.len == 2 && memcmp(body.data, "hi", 2) == 0);

    char rest[8];
    cr_expect_eq(read(ends[1], rest, sizeof rest), 3);
}

Test(relay, a_frame_that_claims_too_much_is_refused_before_memory_is_spent)
{
    int ends[2];
    connect_pair(ends);
    auto_buffer struct buffer inbox = { 0 };
    struct bytes body;
    struct error err;
    cr_assert_eq(write(ends[0], "\xff\xff\xff\xff", 4), 4);
    cr_assert_eq(dialogue_receive(ends[1], &inbox, DIALOGUE_MAX_REPLY, &body, &err), -1);
    cr_expect_eq(err.code, ERR_TOO_LARGE);
    cr_expect_lt(inbox.capacity, 4 * KIB);
}

static int receive_reply_of_size(size_t size, struct error *err)
{
    auto_arena struct arena arena = { 0 };
    Guest__Reply sent = GUEST__REPLY__INIT, *received;
    sent.result_case = GUEST__REPLY__RESULT_DATA;
    sent.data = (ProtobufCBinaryData){ size - 4, arena_alloc(&arena, size) };
    cr_assert_eq(guest__reply__get_packed_size(&sent), size);
    auto_buffer struct buffer outbox = { 0 }, inbox = { 0 };
    cr_assert_eq(frame_append(&outbox, &sent.base, err), 0);

    int ends[2], result = 0;
    connect_pair(ends);
    while (result == 0 && dialogue_send(ends[0], &outbox, err) >= 0)
        result = dialogue_receive_reply(ends[1], &inbox, &arena, &received, err);
    return result;
}

Test(relay, a_guests_reply_may_have_64_kib)
{
    struct error err;
    cr_assert_eq(receive_reply_of_size(64 * KIB, &err), 1, "%s", err.message);
    cr_assert_eq(receive_reply_of_size(64 * KIB + 1, &err), -1);
    cr_expect_eq(err.code, ERR_TOO_LARGE);
}

Test(relay, a_guests_words_are_made_harmless)
{
    cr_expect_str_eq(guest_words("a\x1b[2J\n\xff\xc2\x9b é").text, "a?[2J??? é");

    auto_buffer struct buffer speech = { 0 };
    for (int i = 0; i < 1000; i++)
        buffer_puts(&speech, "€");
    struct guest_words cut = guest_words(speech.data);
    cr_expect(strlen(cut.text) > 200 && utf8_is_valid(cut.text, strlen(cut.text)));
}

Test(relay, the_ring_keeps_the_newest_samples_in_order)
{
    struct samples samples = { 0 };
    for (int i = 0; i < SAMPLES_KEPT + 100; i++)
        samples_add(&samples, &(struct sample){ .time_ms = i });
    cr_assert_eq(samples.count, SAMPLES_KEPT);
    for (size_t i = 0; i < samples.count; i++)
        cr_assert_eq(samples_at(&samples, i)->time_ms, (int64_t)i + 100);
    samples_clear(&samples);
}
