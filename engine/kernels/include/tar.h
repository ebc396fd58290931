/* The commonest headers of a tar archive. Python reads all others, and names any damage. */

#pragma once

#include <stdint.h>
#include <string.h>

enum { TAR_BLOCK = 512, NAME_BYTES = 100, SIZE_AT = 124, CHECKSUM_AT = 148, KIND_AT = 156 };
enum { MAGIC_AT = 257, PREFIX_AT = 345, REGULAR_FILE = '0', FOLDER = '5' };

/* A field that is all octal digits, and then a NUL. Otherwise -1. */
static int64_t tar_number(const uint8_t *field, int digits) {
    int64_t number = 0;
    for (int i = 0; i < digits; i++) {
        if (field[i] < '0' || field[i] > '7') return -1;
        number = 8 * number + field[i] - '0';
    }
    return field[digits] ? -1 : number;
}

/* The size in the sound header of a file or folder whose name has no prefix. Otherwise -1. */
static int64_t plain_size(const uint8_t *header) {
    uint32_t sum = 8 * ' ';
    for (int i = 0; i < TAR_BLOCK; i++) sum += header[i];
    for (int i = 0; i < 8; i++) sum -= header[CHECKSUM_AT + i];
    if (sum != tar_number(header + CHECKSUM_AT, 6)) return -1;
    if (header[PREFIX_AT] && !memcmp(header + MAGIC_AT, "ustar", 6)) return -1;
    int64_t size = tar_number(header + SIZE_AT, 11);
    return header[KIND_AT] == REGULAR_FILE || (header[KIND_AT] == FOLDER && !size) ? size : -1;
}
