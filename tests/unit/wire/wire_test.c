#include <criterion/criterion.h>
#include <sodium.h>

#include "wire/frame.h"
#include "wire/ticket.h"

TestSuite(wire, .timeout = 10);

Test(wire, a_frame_is_found_only_once_it_is_whole)
{
    struct error err, sent = { ERR_PAUSED, "asleep" };
    Wire__Fault fault = fault_of_error(&sent);
    auto_buffer struct buffer frame = { 0 };
    cr_assert_eq(frame_append(&frame, &fault.base, &err), 0);

    struct bytes body;
    for (size_t len = 0; len < frame.len; len++)
        cr_expect_eq(frame_find((struct bytes){ frame.data, len }, 100, &body, &err), 0);
    cr_expect_eq(frame_find((struct bytes){ frame.data, FRAME_HEADER_LEN }, 3, &body, &err), -1);
    cr_assert_eq(frame_find((struct bytes){ frame.data, frame.len }, 100, &body, &err), 1);

    auto_arena struct arena arena = { 0 };
    cr_expect_eq(fault_check(message_unpack(&arena, &wire__fault__descriptor, body, &err), &err),
                 -1);
    cr_expect_eq(err.code, ERR_PAUSED);
    cr_expect_str_eq(err.message, "asleep");
}

Test(wire, a_ticket_holds_only_for_its_node_its_key_and_its_time)
{
    auto_arena struct arena arena = { 0 };
    struct ticket_signer signer, stranger;
    ticket_signer_init(&signer, (uint8_t[TICKET_SEED_LEN]){ 1 });
    ticket_signer_init(&stranger, (uint8_t[TICKET_SEED_LEN]){ 2 });
    Stream__Ticket ticket = STREAM__TICKET__INIT;
    ticket.node_id = "here";
    ticket.sandbox_id = "box";
    Stream__Open *open = ticket_sign(&signer, &ticket, &arena);

    struct error err;
    const Stream__Ticket *read = ticket_verify(open, signer.public_key, "here", &arena, &err);
    cr_assert_not_null(read);
    cr_expect_str_eq(read->sandbox_id, "box");
    cr_expect_null(ticket_verify(open, signer.public_key, "there", &arena, &err));
    cr_expect_null(ticket_verify(open, stranger.public_key, "here", &arena, &err));
    open->ticket.data[8] ^= 1;
    cr_expect_null(ticket_verify(open, signer.public_key, "here", &arena, &err));

    ticket.expires_ms = clock_unix_ms() - 1;
    open->ticket.len = stream__ticket__pack(&ticket, open->ticket.data);
    crypto_sign_detached(open->signature.data, NULL, open->ticket.data, open->ticket.len,
                         signer.secret_key);
    cr_expect_null(ticket_verify(open, signer.public_key, "here", &arena, &err));
    cr_expect_not_null(strstr(err.message, "expired"));
}
