#include <criterion/criterion.h>

#include "core/keyring.h"
#include "stored.pb-c.h"

#define SECRET(digit) digit "123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

TestSuite(keyring, .timeout = 10);

Test(keyring, sealed_settings_open_only_with_their_secret_for_their_owner_and_undamaged)
{
    auto_arena struct arena arena = { 0 };
    struct error err;
    struct keyring ours, theirs;
    cr_assert_eq(keyring_init(&ours, SECRET("0"), &err), 0);
    cr_assert_eq(keyring_init(&theirs, SECRET("1"), &err), 0);

    Stored__Config config = STORED__CONFIG__INIT;
    config.access_token = "hunter2";
    const ProtobufCMessageDescriptor *type = &stored__config__descriptor;
    struct bytes sealed = keyring_seal(&ours, "box", &config.base, &arena);
    cr_expect_null(memmem(sealed.data, sealed.len, "hunter2", 7));

    const Stored__Config *opened = keyring_open(&ours, "box", sealed, type, &arena, &err);
    cr_assert_not_null(opened);
    cr_expect_str_eq(opened->access_token, "hunter2");
    cr_expect_null(keyring_open(&theirs, "box", sealed, type, &arena, &err));
    cr_expect_null(keyring_open(&ours, "other", sealed, type, &arena, &err));
    for (sealed.len--; sealed.len > 0; sealed.len--)
        cr_expect_null(keyring_open(&ours, "box", sealed, type, &arena, &err));
}

Test(keyring, a_weak_secret_is_refused)
{
    struct keyring keyring;
    cr_expect_eq(keyring_init(&keyring, "abcd", &(struct error){ 0 }), -1);
    cr_expect_eq(keyring_init(&keyring, SECRET("z"), &(struct error){ 0 }), -1);
}
