#include <unistd.h>

#include "artifact/draft.h"
#include "scratch.h"

static struct artifact_store *store;
static struct error err;

static void open_store(void)
{
    artifact_store_free(store);
    store = artifact_store_new("node", "cache", &err);
    cr_assert(store, "%s", err.message);
}

static void begin(void)
{
    scratch_begin();
    open_store();
}

static void end(void)
{
    artifact_store_free(store);
    scratch_end();
}

TestSuite(artifact, .init = begin, .fini = end);

static void draft_files(struct draft *draft, const char *id)
{
    assert_ok(draft_begin(store, id, draft, &err));
    auto_free char *disk = xasprintf("%s/disk", draft->dir);
    auto_free char *memory = xasprintf("%s/" ARTIFACT_MEMORY_PREFIX, draft->dir);
    scratch_write(disk, "files");
    scratch_write(memory, "pages");
}

static void save(const char *id)
{
    const struct artifact saved = {
        .template_id = "base1",
        .runtime = "gvisor",
        .runtime_version = "runsc 1",
        .has_memory = true,
        .guest_secret = "hush",
        .resources = { .cpu_count = 2, .max_processes = 9, .memory_mib = 64, .disk_mib = 128 },
    };
    auto_draft struct draft draft = { 0 };
    draft_files(&draft, id);
    auto_artifact struct artifact *artifact = draft_commit(&draft, &saved, &err);
    cr_assert(artifact, "%s", err.message);
}

Test(artifact, a_snapshot_outlives_the_agent)
{
    save("one");
    open_store();

    auto_artifact struct artifact *artifact = artifact_load(store, "one", &err);
    cr_assert(artifact && artifact->is_saved && artifact->has_memory);
    cr_assert_str_eq(artifact->template_id, "base1");
    cr_assert_str_eq(artifact->runtime_version, "runsc 1");
    cr_assert_str_eq(artifact->guest_secret, "hush");
    cr_assert_eq(artifact->resources.disk_mib, 128);
    cr_assert_gt(artifact->size_bytes, 0);
}

Test(artifact, a_draft_that_a_crash_left_is_removed)
{
    auto_draft struct draft draft = { 0 };
    draft_files(&draft, "half");
    open_store();

    cr_assert_lt(access(draft.dir, F_OK), 0);
    assert_fails(!artifact_load(store, "half", &err), ERR_NOT_FOUND, "half");
}

Test(artifact, an_id_is_never_written_twice)
{
    save("one");
    struct draft draft = { 0 };
    assert_fails(draft_begin(store, "one", &draft, &err) < 0, ERR_EXISTS, "one");
}

Test(artifact, a_disk_only_copy_drops_memory_and_outlives_its_source)
{
    save("paused");
    auto_artifact struct artifact *copy = artifact_copy(store, "paused", "copy", false, &err);
    cr_assert(copy && !copy->has_memory);

    auto_artifact struct artifact *source = artifact_load(store, "paused", &err);
    cr_assert(source && source->has_memory);
    assert_ok(artifact_discard(store, "paused", &err));
    assert_ok(artifact_discard(store, "paused", &err));

    scratch_expect("node/artifacts/copy/disk", "files");
    cr_assert_lt(access("node/artifacts/copy/" ARTIFACT_MEMORY_PREFIX, F_OK), 0);
}

Test(artifact, an_id_cannot_name_another_folder)
{
    static const char *const ids[] = { "", "..", "../node", "a/b", ".drafts", "UPPER" };
    for (size_t i = 0; i < ARRAY_LEN(ids); i++) {
        assert_fails(!artifact_load(store, ids[i], &err), ERR_INVALID, "artifact id");
        assert_fails(artifact_discard(store, ids[i], &err) < 0, ERR_INVALID, "artifact id");
    }
}

Test(artifact, an_unreadable_manifest_is_refused_and_kept)
{
    static const struct {
        const char *manifest, *words;
    } cases[] = {
        { "{\"format\":2}", "upgrade the node" },
        { "{\"format\":1,\"id\":", "damaged" },
        { "[]", "`format`" },
        { "{\"format\":1,\"id\":\"x\",\"root\":\"../x\"}", "`root`" },
        { "{\"format\":1,\"id\":\"x\",\"root\":\"r\",\"env\":[1]}", "`env`" },
        { "{\"format\":1,\"id\":\"x\",\"template\":\"t\"}", "`resources`" },
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        scratch_write("node/artifacts/x/manifest.json", cases[i].manifest);
        open_store();
        assert_fails(!artifact_load(store, "x", &err), ERR_CONFLICT, cases[i].words);
        scratch_expect("node/artifacts/x/manifest.json", cases[i].manifest);
    }
}

Test(artifact, templates_are_listed_by_name_and_cannot_be_discarded)
{
    scratch_write("cache/artifacts/t1/manifest.json",
                  "{\"format\":1,\"id\":\"t1\",\"root\":\"root.erofs\",\"env\":[\"A=b\"]}");
    scratch_write("cache/templates/broken/manifest.json", "{");
    cr_assert_eq(symlink("../artifacts/t1", "cache/templates/base"), 0);
    assert_ok(artifact_discard(store, "t1", &err));

    struct artifact_list list;
    assert_ok(artifact_list_templates(store, &list, &err));
    cr_assert_eq(list.count, 1);
    cr_assert_str_eq(list.items[0]->name, "base");
    cr_assert_str_eq(list.items[0]->template_id, "t1");
    cr_assert_str_eq(list.items[0]->env[0], "A=b");
    artifact_list_clear(&list);
}
