#include "server/storage/log_archive.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <zstd.h>

#include "common/os/file.h"

#define FRAME_SIZE ((size_t)256 * 1024) /* uncompressed; only the last is shorter */
#define LEVEL 1

/* The table is a skippable frame: a header, two sizes for each frame, and a footer. */
#define SKIPPABLE_MAGIC 0x184D2A5EU
#define SEEKABLE_MAGIC 0x8F92EAB1U
#define ENTRY_SIZE 8
#define FOOTER_SIZE 9 /* the number of frames, a byte of flags, the magic */

struct log_archive {
    int fd;
    int64_t length;
    size_t frame_count;
    int64_t *frame_starts; /* file offsets, with one more entry than there are frames */
    char *text;            /* the decompressed text of frame number text_frame */
    size_t text_length;
    size_t text_frame;
};

static void add_little_endian(struct buffer *buffer, size_t value)
{
    for (int shift = 0; shift < 32; shift += 8)
        buffer_add_char(buffer, (char)(value >> shift & 0xff));
}

static uint32_t get_little_endian(const unsigned char *bytes)
{
    return bytes[0] | (uint32_t)bytes[1] << 8 | (uint32_t)bytes[2] << 16 | (uint32_t)bytes[3] << 24;
}

static bool write_table(const struct log_compressor *compressor, int out)
{
    struct buffer table = {0};
    add_little_endian(&table, SKIPPABLE_MAGIC);
    add_little_endian(&table, compressor->entries.length + FOOTER_SIZE);
    buffer_append(&table, compressor->entries.data, compressor->entries.length);
    add_little_endian(&table, compressor->entries.length / ENTRY_SIZE);
    buffer_add_char(&table, 0);
    add_little_endian(&table, SEEKABLE_MAGIC);
    bool ok = file_write_at(out, table.data, table.length, compressor->written);
    buffer_free(&table);
    return ok;
}

/* Advances the compressor only over frames that were written, so it can resume after a failure. */
static bool write_frames(struct log_compressor *compressor, int in, int64_t end, int out)
{
    size_t bound = ZSTD_compressBound(FRAME_SIZE);
    char *text = mem_resize(NULL, FRAME_SIZE, 1);
    char *frame = mem_resize(NULL, bound, 1);
    ZSTD_CCtx *context = mem_check(ZSTD_createCCtx());
    ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, LEVEL);
    ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1);
    if (!compressor->compressed)
        checksum_start(&compressor->checksum);

    while (compressor->compressed < end) {
        int64_t left = end - compressor->compressed;
        size_t count = left < (int64_t)FRAME_SIZE ? (size_t)left : FRAME_SIZE;
        if (!file_read_at(in, text, count, compressor->compressed))
            break;
        size_t size = ZSTD_compress2(context, frame, bound, text, count);
        if (ZSTD_isError(size) || !file_write_at(out, frame, size, compressor->written))
            break;
        checksum_add(&compressor->checksum, text, count);
        add_little_endian(&compressor->entries, size);
        add_little_endian(&compressor->entries, count);
        compressor->compressed += (int64_t)count;
        compressor->written += (int64_t)size;
    }
    ZSTD_freeCCtx(context);
    free(frame);
    free(text);
    return compressor->compressed == end;
}

bool log_compressor_is_behind(const struct log_compressor *compressor, int64_t length)
{
    return length - (compressor ? compressor->compressed : 0) >= (int64_t)FRAME_SIZE;
}

void log_compressor_catch_up(struct log_compressor *compressor, int in, int64_t length, int out)
{
    write_frames(compressor, in, length - length % (int64_t)FRAME_SIZE, out);
}

bool log_compressor_finish(struct log_compressor *compressor, int in, int64_t length, int out,
                           struct checksum *checksum, struct error *error)
{
    bool ok = (write_frames(compressor, in, length, out) && write_table(compressor, out)) ||
              error_errno(error, "cannot compress a log");
    *checksum = checksum_finish(&compressor->checksum);
    log_compressor_reset(compressor);
    return ok;
}

void log_compressor_reset(struct log_compressor *compressor)
{
    buffer_free(&compressor->entries);
    compressor->compressed = compressor->written = 0;
}

static bool read_table(struct log_archive *archive)
{
    struct stat status;
    unsigned char footer[FOOTER_SIZE];
    if (fstat(archive->fd, &status) != 0 || status.st_size < FOOTER_SIZE ||
        !file_read_at(archive->fd, footer, FOOTER_SIZE, status.st_size - FOOTER_SIZE) ||
        get_little_endian(footer + 5) != SEEKABLE_MAGIC)
        return false;
    archive->frame_count = get_little_endian(footer);
    size_t size = archive->frame_count * ENTRY_SIZE;
    int64_t start = status.st_size - FOOTER_SIZE - (int64_t)size;
    if (start < 0)
        return false;

    unsigned char *entries = mem_alloc(size);
    archive->frame_starts = mem_alloc((archive->frame_count + 1) * sizeof(int64_t));
    bool ok = file_read_at(archive->fd, entries, size, start);
    for (size_t i = 0; ok && i < archive->frame_count; i++) {
        const unsigned char *entry = entries + i * ENTRY_SIZE;
        archive->frame_starts[i + 1] = archive->frame_starts[i] + get_little_endian(entry);
        archive->length += get_little_endian(entry + 4);
        ok = archive->frame_starts[i + 1] <= start;
    }
    free(entries);
    return ok;
}

struct log_archive *log_archive_open(int fd)
{
    struct log_archive *archive = mem_alloc(sizeof(*archive));
    archive->fd = fd;
    archive->text_frame = SIZE_MAX;
    if (read_table(archive))
        return archive;
    log_archive_close(archive);
    return NULL;
}

int64_t log_archive_length(const struct log_archive *archive)
{
    return archive->length;
}

static bool load_frame(struct log_archive *archive, size_t index)
{
    if (index >= archive->frame_count)
        return false;
    if (!archive->text)
        archive->text = mem_resize(NULL, FRAME_SIZE, 1);
    size_t size = (size_t)(archive->frame_starts[index + 1] - archive->frame_starts[index]);
    char *frame = mem_resize(NULL, size, 1);
    bool ok = file_read_at(archive->fd, frame, size, archive->frame_starts[index]);
    if (ok)
        archive->text_length = ZSTD_decompress(archive->text, FRAME_SIZE, frame, size);
    ok = ok && !ZSTD_isError(archive->text_length);
    archive->text_frame = ok ? index : SIZE_MAX;
    free(frame);
    return ok;
}

int64_t log_archive_read(struct log_archive *archive, int64_t offset, char *bytes, size_t capacity)
{
    size_t index = (size_t)offset / FRAME_SIZE;
    size_t skip = (size_t)offset % FRAME_SIZE;
    if ((index != archive->text_frame && !load_frame(archive, index)) ||
        skip >= archive->text_length)
        return -1;
    size_t count = archive->text_length - skip < capacity ? archive->text_length - skip : capacity;
    memcpy(bytes, archive->text + skip, count);
    return (int64_t)count;
}

void log_archive_close(struct log_archive *archive)
{
    if (archive) {
        free(archive->frame_starts);
        free(archive->text);
        free(archive);
    }
}
