/* An entry to a line, denied if it begins with "-": the firewall's spans agree with the rules. */
#include "fuzz.h"
#include "policy/egress.h"

#define MAX_ENTRIES 16

static void check_range(const char *text)
{
    struct address_range range, again;
    struct error err = { 0 };
    if (!succeeds(address_range_parse(text, strlen(text), &range, &err), &err))
        return;
    char written[ADDRESS_RANGE_TEXT_SIZE];
    address_range_format(range, written);
    assert(address_range_parse(written, strlen(written), &again, &err) == 0);
    assert(again.first == range.first && again.prefix == range.prefix);
}

static void check_domain(const char *text)
{
    struct domain name, again;
    if (!domain_parse(text, strlen(text), &name))
        return;
    assert(!name.text[strspn(name.text, "abcdefghijklmnopqrstuvwxyz0123456789_-.")]);
    assert(domain_parse(name.text, strlen(name.text), &again) && text_equal(name.text, again.text));
    assert(!domain_pattern_is_valid(text) || domain_matches(text, &name));
}

static void check_spans(const struct egress_rules *rules)
{
    struct address_span spans[EGRESS_SPANS_MAX];
    size_t count = egress_permitted_spans(rules, spans);
    for (const struct address_span *span = spans; span < spans + count; span++) {
        assert(span->first <= span->last && (span == spans || span[-1].last + 1 < span->first));
        assert(egress_permits_address(rules, span->first));
        assert(egress_permits_address(rules, span->first + (span->last - span->first) / 2));
        assert(egress_permits_address(rules, span->last));
        assert(span->first == 0 || !egress_permits_address(rules, span->first - 1));
        assert(span->last == UINT32_MAX || !egress_permits_address(rules, span->last + 1));
    }
    bool is_everything = count == 1 && spans->first == 0 && spans->last == UINT32_MAX;
    assert(rules->mode != EGRESS_OPEN || is_everything);
    assert(rules->mode != EGRESS_OFF || count == 0);
}

void fuzz(struct bytes input, struct arena *arena)
{
    const char *allow[MAX_ENTRIES], *deny[MAX_ENTRIES];
    struct egress_policy policy = { .allow = allow, .deny = deny };
    for (size_t i = 0; i < MAX_ENTRIES && input.len > 0; i++) {
        const char *line = take_line(&input, arena), *denied = text_after(line, "-");
        *(denied ? &deny[policy.deny_count++] : &allow[policy.allow_count++]) = denied ?: line;
        check_range(denied ?: line);
        check_domain(denied ?: line);
    }

    struct egress_rules rules;
    struct error err = { 0 };
    if (!succeeds(egress_compile(&policy, &rules, &err), &err))
        return;
    check_spans(&rules);
    /* The file that takes them to paddock-egress ends each with a space. */
    for (size_t i = 0; i < policy.allow_count + policy.deny_count; i++)
        assert(!strchr(i < policy.allow_count ? allow[i] : deny[i - policy.allow_count], ' '));
}
