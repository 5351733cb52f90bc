/* An artifact's index: files stay in their folder, and parts in their files. */
#include "blob/index.h"
#include "fuzz.h"

void fuzz(struct bytes input, UNUSED struct arena *arena)
{
    auto_buffer struct buffer sealed = { 0 };
    buffer_printf(&sealed, "%s\n", digest_of(input.data, input.len).text);
    buffer_append(&sealed, input.data, input.len);

    auto_index struct index unsealed = { 0 };
    auto_index struct index index = { 0 };
    struct error err = { 0 };
    succeeds(index_decode(input, &unsealed, &err), &err);
    if (!succeeds(index_decode((struct bytes){ sealed.data, sealed.len }, &index, &err), &err))
        return;
    for (size_t i = 0; i < index.file_count; i++) {
        const struct bundle_file *file = &index.files[i];
        assert(*file->name && *file->name != '.' && !strchr(file->name, '/'));
        assert(!(file->mode & ~0666));
    }
    for (const struct part *part = index.parts; part && part < index.parts + index.part_count;
         part++) {
        assert(part->file < index.file_count && part->len <= PART_MAX_BYTES);
        uint64_t size = index.files[part->file].size;
        assert(part->offset <= size && part->len <= size - part->offset);
    }

    auto_buffer struct buffer encoded = { 0 };
    auto_index struct index again = { 0 };
    index_encode(&index, &encoded);
    assert(index_decode((struct bytes){ encoded.data, encoded.len }, &again, &err) == 0);
    assert(again.file_count == index.file_count && again.part_count == index.part_count);
}
