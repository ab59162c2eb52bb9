#include "agent/os/sysfs.h"

#include <stdlib.h>
#include <string.h>

#include "common/os/file.h"
#include "common/os/path.h"
#include "common/util/text.h"

char *sysfs_text(const char *dir, const char *name)
{
    struct error unknown;
    char *text = file_read_trimmed(path_in(dir, name).text, &unknown);
    if (text && !*text)
        mem_replace(&text, NULL);
    return text;
}

bool sysfs_number(const char *dir, const char *name, int64_t *number)
{
    char *text = sysfs_text(dir, name);
    bool known = text && text_to_int(text, number);
    free(text);
    return known;
}

uint64_t sysfs_property(const char *text, const char *key)
{
    size_t length = strlen(key);
    for (const char *line = text; line && *line;) {
        if (strncmp(line, key, length) == 0 && line[length] == ' ')
            return strtoull(line + length, NULL, 10);
        line += strcspn(line, "\n");
        line += *line == '\n';
    }
    return 0;
}
