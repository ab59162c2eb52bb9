/* Fuzzes the project's own file formats: log archives and bundles. */
#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <unistd.h>

#include "common/os/bundle.h"
#include "common/os/file.h"
#include "common/os/path.h"
#include "server/storage/log_archive.h"
#include "tests/fuzz/fuzz.h"

/* ---- Logs ---- */

static void read_archive(int fd, const struct input *expected)
{
    struct log_archive *archive = log_archive_open(fd);
    int64_t length = archive ? log_archive_length(archive) : -1;
    REQUIRE(!expected || length == (int64_t)expected->length);
    char block[1000];
    for (int64_t offset = 0; offset < length; offset += 1 + offset / 2) {
        int64_t count = log_archive_read(archive, offset, block, sizeof(block));
        REQUIRE(count == -1 || (count > 0 && count <= length - offset));
        REQUIRE(!expected || (count > 0 && !memcmp(block, expected->text + offset, (size_t)count)));
    }
    log_archive_close(archive);
}

/* Archives the input and reads it back. Then overwrites the archive's index with the input's first
 * bytes, and reads it again. */
static void fuzz_log_archive(struct input input)
{
    struct checksum checksum;
    struct error error;
    int log = fuzz_file(input), archive = fuzz_file((struct input){"", 0});
    read_archive(log, NULL);
    REQUIRE(log_compressor_finish(&(struct log_compressor){0}, log, (int64_t)input.length, archive,
                                  &checksum, &error));
    read_archive(archive, &input);

    const size_t index = 13, magic = 4;
    size_t damage = input.length < index ? input.length : index;
    int64_t start = lseek(archive, 0, SEEK_END) - (int64_t)(index + magic);
    REQUIRE(file_write_at(archive, input.text, damage, start));
    read_archive(archive, NULL);
    close(archive);
    close(log);
}

/* ---- Bundles ---- */

/* Even if unpacking has a bug, an entry must stay in the scratch directory. Absolute names are
 * therefore placed under it, and the workspace is deeper than this many entries can climb. */
#define ENTRY_LIMIT 5
#define CLIMB_LIMIT 2
#define ABOVE_WORKSPACE "1/2/3/4/5/6/7/8/9/10/11/12"
#define NAME_LIMIT 200

static bool is_within_climb_limit(const char *text)
{
    int climbs = 0;
    for (; (text = strstr(text, "..")); text++)
        climbs++;
    return climbs <= CLIMB_LIMIT;
}

static char *entry_name(const char *above, const char *word, size_t length)
{
    return mem_printf("%s%.*s", *word == '/' ? above : "",
                      (int)(length < NAME_LIMIT ? length : NAME_LIMIT), word);
}

/* "fNAME" is a file, "dNAME" a directory and "pNAME" a pipe. "lNAME TO" is a symbolic link, and
 * "hNAME TO" is a hard link. */
static void add_entry(struct archive *archive, const char *above, const char *line)
{
    char kind = *line;
    size_t length = strcspn(++line, " ");
    const char *rest = line + length + (line[length] != '\0');
    char *name = entry_name(above, line, length), *to = entry_name(above, rest, strlen(rest));
    struct archive_entry *entry = mem_check(archive_entry_new());
    mode_t type = kind == 'd' ? S_IFDIR : kind == 'l' ? S_IFLNK : kind == 'p' ? S_IFIFO : S_IFREG;
    archive_entry_set_mode(entry, type | S_ISUID | (length % 2 ? 0777 : 0500));
    archive_entry_copy_pathname(entry, name);
    archive_entry_set_size(entry, type == S_IFREG);
    if (kind == 'l' || kind == 'h')
        (kind == 'l' ? archive_entry_copy_symlink : archive_entry_copy_hardlink)(entry, to);
    if (archive_write_header(archive, entry) >= ARCHIVE_WARN)
        archive_write_data(archive, "!", 1);
    archive_entry_free(entry);
    free(name);
    free(to);
}

static int make_bundle(struct input input, const char *above)
{
    int fd = fuzz_file((struct input){"", 0});
    struct archive *archive = mem_check(archive_write_new());
    archive_write_set_format_gnutar(archive);
    archive_write_open_fd(archive, fd);
    for (int count = 0; input.length && count < ENTRY_LIMIT; count++) {
        const char *line = fuzz_line(&input);
        if (*line)
            add_entry(archive, above, line);
    }
    archive_write_free(archive);
    REQUIRE(lseek(fd, 0, SEEK_SET) == 0);
    return fd;
}

static void check_listed(const struct bundle_entry *entry, void *context)
{
    (void)context;
    REQUIRE(entry->path && entry->size >= 0);
}

static size_t count_names(const char *dir)
{
    struct strings names = {0};
    struct error error;
    REQUIRE(file_list(dir, &names, &error));
    size_t count = names.count;
    strings_free(&names);
    return count;
}

/* The input has one entry per line. Nothing beside or above the workspace may change. */
static void fuzz_bundle(struct input input)
{
    struct error error = {0};
    struct stat status;
    if (strlen(input.text) != input.length || !is_within_climb_limit(input.text))
        return;
    char *scratch = mem_check(mkdtemp(path_temporary("farm-fuzz-XXXXXX")));
    struct path above = path_in(scratch, ABOVE_WORKSPACE), work = path_in(above.text, "work");
    int home = open(".", O_RDONLY | O_CLOEXEC), bundle = make_bundle(input, above.text);
    REQUIRE(file_make_dirs(work.text, &error) && chdir(work.text) == 0);
    REQUIRE(file_replace("../kept", "kept", FILE_CACHED, &error));

    fuzz_accepted(bundle_unpack(bundle, &error), &error);
    REQUIRE(count_names("..") == 2 && count_names("../..") == 1);
    REQUIRE(lstat("..", &status) == 0 && status.st_mode == (S_IFDIR | 0700));
    REQUIRE(lstat("../kept", &status) == 0 && status.st_mode == (S_IFREG | 0600));
    REQUIRE(status.st_size == (off_t)strlen("kept") && status.st_nlink == 1);
    REQUIRE(lseek(bundle, 0, SEEK_SET) == 0);
    fuzz_accepted(bundle_list(bundle, check_listed, NULL, &error), &error);

    REQUIRE(fchdir(home) == 0 && file_remove_tree(scratch, &error));
    close(bundle);
    close(home);
    free(scratch);
}

const struct target FILE_TARGETS[] = {
    {"log-archive", fuzz_log_archive},
    {"bundle", fuzz_bundle},
    {0},
};
