#include "common/git/commit_id.h"

#include <string.h>

bool commit_id_is_valid(const char *id)
{
    size_t length = id ? strspn(id, "0123456789abcdef") : 0;
    return (length == 40 || length == 64) && !id[length] && strspn(id, "0") < length;
}
