/* The control server, with a caller that speaks NNG's IPC framing by itself. */
#include <endian.h>
#include <semaphore.h>
#include <signal.h>
#include <sodium.h>
#include <unistd.h>

#include "agent/server.h"
#include "base/socket.h"
#include "base/thread.h"
#include "scratch.h"
#include "wire/protocol.h"

#define CREDENTIAL "secret"
#define ROUNDS 200
#define WORKERS 8
#define CALLS_EACH 16

static struct call *calls[WORKERS * CALLS_EACH];
static size_t call_count;
static sem_t arrived;
static struct error err;

TestSuite(server, .init = scratch_begin, .fini = scratch_end, .timeout = 300);

static void keep_call(UNUSED void *context, struct call *call)
{
    calls[call_count++] = call;
    sem_post(&arrived);
}

static void send_requests(int fd)
{
    uint8_t hash[crypto_hash_sha256_BYTES];
    crypto_hash_sha256(hash, (const uint8_t *)CREDENTIAL, strlen(CREDENTIAL));
    Control__Request request = CONTROL__REQUEST__INIT;
    request.version = CONTROL_VERSION;
    request.credential_hash = (ProtobufCBinaryData){ sizeof hash, hash };
    auto_arena struct arena arena = { 0 };
    struct bytes packed = message_pack(&arena, &request.base);

    auto_buffer struct buffer all = { 0 };
    buffer_append(&all, "\0SP\0\0\x30\0\0", 8);
    for (uint32_t i = 0; i < ARRAY_LEN(calls); i++) {
        uint32_t id = htobe32(0x80000000 | i);
        uint64_t len = htobe64(sizeof id + packed.len);
        buffer_puts(&all, "\1");
        buffer_append(&all, &len, sizeof len);
        buffer_append(&all, &id, sizeof id);
        buffer_append(&all, packed.data, packed.len);
    }
    assert_ok(fd_write_all(fd, all.data, all.len, NO_DEADLINE, &err));
}

static void *answer_slowly(void *first)
{
    for (size_t i = 0; i < CALLS_EACH; i++) {
        usleep(10);
        call_answer(((struct call **)first)[i], NULL);
    }
    return NULL;
}

Test(server, workers_may_answer_while_it_stops)
{
    signal(SIGPIPE, SIG_IGN);
    sem_init(&arrived, 0, 0);
    for (size_t round = 0; round < ROUNDS; round++) {
        call_count = 0;
        struct server *server = server_new("ipc://control", CREDENTIAL, NULL, &err);
        cr_assert(server, "%s", err.message);
        server_start(server, keep_call, NULL);
        auto_fd int caller = -1;
        assert_ok(socket_dial("unix:control", NO_DEADLINE, &caller, &err));
        send_requests(caller);
        for (size_t i = 0; i < ARRAY_LEN(calls); i++)
            sem_wait(&arrived);

        pthread_t workers[WORKERS];
        for (size_t i = 0; i < WORKERS; i++)
            workers[i] = thread_start("worker", answer_slowly, &calls[i * CALLS_EACH]);
        server_stop(server);
        for (size_t i = 0; i < WORKERS; i++)
            pthread_join(workers[i], NULL);
        server_free(server);
    }
}
