#include "server/cli/secret_input.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/os/file.h"
#include "common/report/text/text_source.h"
#include "common/util/text.h"
#include "common/util/units.h"

#define MAX_SIZE (64 * KIB)

static bool read_text(int fd, struct buffer *text, struct error *error)
{
    struct text_source source = {.fd = fd};
    while (!source.ended && source.text.length <= 2 * MAX_SIZE)
        text_source_fill(&source);
    buffer_append(text, buffer_text(&source.text), source.text.length);
    return text_source_close(&source, error);
}

static bool read_input(const char *path, const char *what, struct buffer *text, struct error *error)
{
    if (!text_equal(path, "-")) {
        /*
         * The error omits the path, because the user may have passed the secret itself by mistake.
         */
        int fd = open(path, O_RDONLY | O_CLOEXEC);
        bool ok = fd >= 0 ? read_text(fd, text, error) : error_errno(error, "cannot open its file");
        file_close(&fd);
        return ok || error_remedy(error, "give a file's name, or - for standard input");
    }
    if (!isatty(STDIN_FILENO))
        return read_text(STDIN_FILENO, text, error);
    char *prompt = mem_printf("Type %s: ", what);
    const char *line = getpass(prompt);
    buffer_add(text, line ? line : "");
    free(prompt);
    return true;
}

static bool check_secret(const struct buffer *text, struct error *error)
{
    if (!text->length)
        return error_set(error, ERROR_INVALID, "it is empty; give some text");
    if (text->length > MAX_SIZE)
        return error_set(error, ERROR_INVALID, "it is too long; give up to %s",
                         units_size(MAX_SIZE).text);
    return (strlen(text->data) == text->length && text_is_utf8(text->data, text->length)) ||
           error_set(error, ERROR_INVALID, "it is not text; encode it with base64");
}

char *secret_input_read(const char *path, const char *what, struct error *error)
{
    struct buffer text = {0};
    bool ok = read_input(path, what, &text, error);
    const char *all = buffer_text(&text);
    if (text_ends_with(all, "\n"))
        buffer_truncate(&text, text.length - (text_ends_with(all, "\r\n") ? 2 : 1));
    if (ok && check_secret(&text, error))
        return buffer_take(&text);
    buffer_free(&text);
    error->code = ERROR_INVALID;
    error_prefix(error, "%s", what);
    return NULL;
}
