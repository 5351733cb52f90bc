/* A TLS hello. Once there is a verdict, no further byte changes it. */
#include "egress/hello.h"
#include "fuzz.h"

void fuzz(struct bytes input, struct arena *arena)
{
    struct domain name = { "" }, early_name = { "" }, again;
    enum hello_result result = hello_find_name(input, &name);
    if (result == HELLO_NAMED)
        assert(domain_parse(name.text, strlen(name.text), &again) &&
               text_equal(again.text, name.text));

    for (size_t eighths = 0; eighths < 8; eighths++) {
        struct bytes start =
            take_bytes(&(struct bytes){ input.data, input.len }, input.len * eighths / 8, arena);
        enum hello_result early = hello_find_name(start, &early_name);
        assert(early == HELLO_INCOMPLETE || early == result);
        assert(early != HELLO_NAMED || text_equal(early_name.text, name.text));
    }
}
