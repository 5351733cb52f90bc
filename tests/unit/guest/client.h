/* A client for tests. Whatever goes wrong fails the test; memory lasts until the test ends. */
#pragma once

#include <criterion/criterion.h>

#include "base/text.h"
#include "guest.pb-c.h"
#include "sandbox.h"
#include "wire/frame.h"

#define GUEST_SUITE(name) TestSuite(name, .init = client_begin, .fini = client_end, .timeout = 120)

/* A message with only these fields set: NEW(Stat, stat, .path = "/"). */
#define NEW(Type, name, ...)                                                                       \
    (&(Guest__##Type){ PROTOBUF_C_MESSAGE_INIT(&guest__##name##__descriptor), __VA_ARGS__ })
#define BY_ID(job) NEW(Selector, selector, .by_case = GUEST__SELECTOR__BY_ID, .id = (job))
#define BY_PID(job) NEW(Selector, selector, .by_case = GUEST__SELECTOR__BY_PID, .pid = (job))
#define BY_TAG(job) NEW(Selector, selector, .by_case = GUEST__SELECTOR__BY_TAG, .tag = (job))
#define BASH(script)                                                                               \
    .n_argv = 3, .argv = (char *[])                                                                \
    {                                                                                              \
        "bash", "-c", script                                                                       \
    }

#define expect_fault(reply, error_code, part)                                                      \
    do {                                                                                           \
        const Wire__Fault *fault_ = (reply)->fault;                                                \
        cr_assert_not_null(fault_);                                                                \
        cr_expect(fault_->code == (error_code) && strstr(fault_->message, part), "got %u: %s",     \
                  fault_->code, fault_->message);                                                  \
    } while (0)

#define expect_output(script, text)                                                                \
    do {                                                                                           \
        const char *output_ = shell(script);                                                       \
        cr_expect(text_equal(output_, text), "got [%s]", output_);                                 \
    } while (0)

/* What an Attach has delivered. */
struct transcript {
    struct buffer streams[2];
    uint64_t next_offset[2], cut;
    const Guest__Job *first, *last;
};

extern struct arena test_arena;
/* Greeted as a client. */
extern int client;

void client_begin(void);
void client_end(void);
int connect_as(bool node);

/* `message` is that of any call. */
void post(int fd, const void *message);
const Guest__Reply *receive(int fd);
const Guest__Reply *call(int fd, const void *message);
/* The same, for a call that must succeed. */
const Guest__Reply *call_ok(int fd, const void *message);
bool is_closed(int fd);

struct transcript *transcript_new(void);
/* Takes one reply and acknowledges it. Returns whether more follow. */
bool transcript_step(struct transcript *transcript, int fd);
void transcript_await(struct transcript *transcript, int fd, const char *text);
struct transcript *transcript_finish(struct transcript *transcript, int fd);
const char *stdout_of(const struct transcript *transcript);
const char *stderr_of(const struct transcript *transcript);

/* Runs a Start or Attach to its end. A Start gets an id if it has none, and attaches. */
struct transcript *run(Guest__Start *start);
struct transcript *attach(const Guest__Attach *request);
/* What a script run by `user` prints, with stderr after stdout. */
const char *shell(const char *script);
/* The job as it is now. */
const Guest__Job *job_now(char *id);
