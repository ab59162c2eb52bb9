#include "agent/devices/backends/uuid.h"

bool uuid_format(const unsigned char bytes[UUID_BYTES], char text[UUID_TEXT_SIZE])
{
    static const char digits[] = "0123456789abcdef";
    char *at = text;
    bool known = false;
    for (int i = 0; i < UUID_BYTES; i++) {
        if (i == 4 || i == 6 || i == 8 || i == 10)
            *at++ = '-';
        *at++ = digits[bytes[i] >> 4];
        *at++ = digits[bytes[i] & 0xf];
        known |= bytes[i] != 0;
    }
    *(known ? at : text) = '\0';
    return known;
}
