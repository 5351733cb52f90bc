/* What each release's node and object store held, as tests/e2e/make_fixtures.py left it. */
#include <sodium.h>
#include <unistd.h>

#include "agent/folder.h"
#include "agent/identity.h"
#include "artifact/manifest.h"
#include "base/fd.h"
#include "base/folder.h"
#include "base/text.h"
#include "blob/bundle.h"
#include "build/builder.h"
#include "egress/rules_file.h"
#include "instance/record.h"
#include "process/spawn.h"
#include "scratch.h"

#define DENIED_ADDRESS 0xcb007107 /* 203.0.113.7 */

static struct arena arena;
static struct error err;

static void tear_down(void)
{
    arena_release(&arena);
    scratch_end();
}

TestSuite(fixtures, .init = scratch_begin, .fini = tear_down, .timeout = 60);

/* Calls `check` with the fixtures' path, in an empty working folder. */
static void for_each_release(void (*check)(const char *release))
{
    cr_assert(sodium_init() >= 0);
    char **names = folder_names(&arena, PADDOCK_FIXTURES_DIR, &err);
    cr_assert(names && *names);
    for (; *names; names++) {
        assert_ok(folder_make(*names, 0700, &err));
        cr_assert_eq(chdir(*names), 0);
        check(arena_printf(&arena, PADDOCK_FIXTURES_DIR "/%s", *names));
        cr_assert_eq(chdir(".."), 0);
    }
}

struct findings {
    struct record running;
    size_t counts[CONTROL__STATE__ENDED + 1];
};

static void note_record(const struct record *record, void *context)
{
    struct findings *found = context;
    found->counts[record->state]++;
    if (record->state != CONTROL__STATE__RUNNING)
        return;
    found->running = *record;
    cr_expect_str_eq(record->egress->deny[0], "203.0.113.0/24");
}

static void check_machine(const struct record *sandbox)
{
    struct instance_record machine;
    const char *dir = arena_printf(&arena, "instances/%s", sandbox->instance_id);
    assert_ok(instance_record_read(dir, &machine, &err));
    cr_expect_str_eq(machine.runtime, "container");
    cr_expect(machine.pid > 0 && machine.resources.memory_mib == 512 && *machine.secret);

    char **slots = folder_names(&arena, "net/rules", &err);
    auto_fd int rules = open("net/rules", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    cr_assert(slots && *slots);
    auto_rules_file struct rules_file *file =
        rules_file_read(rules, strtol(*slots, NULL, 10), &err);
    cr_assert(file, "%s", err.message);
    cr_expect_str_eq(file->instance, sandbox->instance_id);
    cr_expect(!egress_permits_address(&file->rules, DENIED_ADDRESS));
    cr_expect(egress_permits_address(&file->rules, DENIED_ADDRESS + 256));
}

static size_t count_ends(struct journal *journal, const char *sandbox_id, const char *reason)
{
    const Control__Journal *all = journal_poll(journal, journal_take_turn(journal), 0, 0, &arena);
    size_t count = 0;
    for (size_t i = 0; i < all->n_entries; i++) {
        const Control__Entry *entry = all->entries[i];
        count += entry->event_case == CONTROL__ENTRY__EVENT_STATUS &&
                 text_equal(entry->status->end_reason, reason) &&
                 (!sandbox_id || text_equal(entry->status->sandbox_id, sandbox_id));
    }
    return count;
}

static void check_node(const char *release)
{
    const char *argv[] = { "/usr/bin/tar", "--no-same-owner", "-xf",
                           arena_printf(&arena, "%s/node.tar.zst", release), NULL };
    auto_free char *here = getcwd(NULL, 0);
    assert_ok(spawn_run(&(struct spawn){ argv, here, patience_brief() }, &err));
    struct node_folder *folder = node_folder_open(".", "cache", &err);
    cr_assert(folder, "%s", err.message);

    struct identity identity;
    assert_ok(identity_load(folder->dir, &identity, &err));
    cr_expect(strlen(identity.cluster_id) == 20 && identity.epoch > 0);

    struct findings found = { 0 };
    assert_ok(record_for_each(folder->records, note_record, &found, &err));
    cr_expect_eq(found.counts[CONTROL__STATE__PAUSED], 1);
    cr_expect_geq(found.counts[CONTROL__STATE__ENDED], 2);
    cr_assert_eq(found.counts[CONTROL__STATE__RUNNING], 1);
    cr_expect(found.running.timeout_s == 3600 && found.running.resources.disk_mib == 2048);
    check_machine(&found.running);

    cr_expect_eq(count_ends(folder->journal, NULL, "timeout"), 1);
    char **builds = folder_names(&arena, "builds", &err);
    cr_assert(builds && *builds);
    assert_ok(builder_purge(".", folder->journal, &err));
    cr_expect_eq(count_ends(folder->journal, *builds, "killed"), 1);
    node_folder_close(folder);
}

Test(fixtures, the_folder_of_a_busy_node_is_read)
{
    for_each_release(check_node);
}

static bool holds_text(const char *path, const char *text)
{
    auto_fd int fd = open(path, O_RDONLY | O_CLOEXEC);
    char block[4096];
    for (off_t at = 0; (at = lseek(fd, at, SEEK_DATA)) >= 0; at += sizeof block)
        if (pread(fd, block, sizeof block, at) > 0 && memcmp(block, text, strlen(text) + 1) == 0)
            return true;
    return false;
}

static void check_store(const char *release)
{
    const struct blob_config config = { arena_printf(&arena, "%s/store", release) };
    const struct bundle bundle = { blob_store_new(&config, &err), "paused" };
    cr_assert(bundle.store, "%s", err.message);
    assert_ok(bundle_download(&bundle, ".", 0, &err));
    blob_store_free(bundle.store);

    auto_artifact struct artifact *artifact = manifest_read(".", &err);
    cr_assert(artifact, "%s", err.message);
    cr_expect(text_after(artifact->id, PAUSE_IMAGE_PREFIX) && !artifact->has_memory);
    cr_expect_eq(artifact->resources.disk_mib, 2048);
    bool has_note = false;
    for (char **name = folder_names(&arena, ".", &err); *name; name++)
        has_note |= holds_text(*name, "second\n");
    cr_expect(has_note, "no block of the disk is the file that the sandbox wrote");
}

Test(fixtures, a_stored_artifact_is_fetched)
{
    for_each_release(check_store);
}
