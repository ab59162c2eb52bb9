#include "server/http/download.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "server/http/params.h"
#include "server/http/range.h"

struct slice {
    int fd;
    int64_t start;
};

static int64_t read_slice(void *context, int64_t position, char *bytes, size_t capacity)
{
    const struct slice *slice = context;
    return pread(slice->fd, bytes, capacity, slice->start + position);
}

static void close_slice(void *context)
{
    close(((struct slice *)context)->fd);
    free(context);
}

/* The name is percent-encoded as in RFC 8187, so none of its bytes has a meaning in the header. */
static void add_attachment_header(struct http_request *request, const char *name)
{
    struct buffer escaped = {0};
    for (const char *at = name; *at; at++) {
        if (isalnum((unsigned char)*at) || strchr(".-_", *at))
            buffer_add_char(&escaped, *at);
        else
            buffer_printf(&escaped, "%%%02X", (unsigned char)*at);
    }
    const char *text = buffer_text(&escaped);
    http_add_header(request, "Content-Disposition",
                    "attachment; filename=\"%s\"; filename*=UTF-8''%s", text, text);
    buffer_free(&escaped);
}

unsigned download_choose_range(struct http_request *request, const char *subject, int64_t length,
                               int64_t *start, int64_t *end)
{
    enum range_result range = range_parse(http_header(request, "Range"), length, start, end);
    http_add_header(request, "Accept-Ranges", "bytes");
    if (range == RANGE_IGNORED)
        return 200;
    if (range == RANGE_PARTIAL) {
        http_add_header(request, "Content-Range", "bytes %" PRId64 "-%" PRId64 "/%" PRId64, *start,
                        *end - 1, length);
        return 206;
    }
    http_add_header(request, "Content-Range", "bytes */%" PRId64, length);
    http_reply_error(request, 416, "%s has %" PRId64 " bytes; ask for a range within them", subject,
                     length);
    return 0;
}

void download_send(struct http_request *request, int fd, const char *name)
{
    int64_t length = lseek(fd, 0, SEEK_END);
    int64_t start = 0;
    int64_t end = length;
    if (!params_int(request, "offset", 0, length, &start)) {
        close(fd);
        return;
    }
    unsigned status = download_choose_range(request, "it", length, &start, &end);
    if (!status) {
        close(fd);
        return;
    }
    add_attachment_header(request, name);
    if (status == 200 && !start) {
        http_reply_file(request, fd, length);
        return;
    }
    struct slice *slice = mem_alloc(sizeof(*slice));
    *slice = (struct slice){fd, start};
    http_reply_stream(request, status,
                      &(struct http_stream){"application/octet-stream", end - start, read_slice,
                                            close_slice, slice});
}
