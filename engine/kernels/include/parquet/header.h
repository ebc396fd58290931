/* A page's header, which is a struct in Thrift's compact protocol. */

#pragma once

#include <string.h>

#include "varint.h"

/* The numbers of fields and of their values are those of parquet.thrift. */
enum { PAGE_TYPE = 1, PAGE_SIZE_DECOMPRESSED, PAGE_SIZE_STORED, PAGE_CHECKSUM };
enum { DATA_HEADER = 5, DICTIONARY_HEADER = 7, DATA_HEADER_V2 };
enum { DATA_PAGE = 0, DICTIONARY_PAGE = 2, DATA_PAGE_V2 = 3 };
enum { VALUE_COUNT = 1, VALUE_ENCODING, DEFINITION_ENCODING, REPETITION_ENCODING };
enum { V2_VALUE_ENCODING = 4, V2_DEFINITION_BYTES, V2_REPETITION_BYTES, V2_IS_COMPRESSED };
enum { PLAIN = 0, PLAIN_DICTIONARY = 2, RLE = 3, RLE_DICTIONARY = 8 };

enum { THRIFT_TRUE = 1, THRIFT_FALSE, THRIFT_I32 = 5, THRIFT_I64, THRIFT_BINARY = 8, THRIFT_STRUCT = 12 };
enum { HEADER_DEPTH = 3, HEADER_FIELDS = 16 };
#define ABSENT INT64_MIN

/* The numbers in the header, in the struct for its type of page, and in that one's statistics. */
typedef struct {
    int64_t fields[HEADER_DEPTH][HEADER_FIELDS];
} PageHeader;

static bool read_struct(const uint8_t **at, const uint8_t *end, PageHeader *header, int depth) {
    int64_t *fields = header->fields[depth];
    for (int id = 0; *at < end;) {
        int byte = *(*at)++, type = byte & 15;
        uint64_t number;
        if (!byte) return true;
        if (byte < 16 || (id += byte >> 4) >= HEADER_FIELDS) return false;
        if (type == THRIFT_TRUE || type == THRIFT_FALSE) {
            fields[id] = type == THRIFT_TRUE;
        } else if (type == THRIFT_STRUCT) {
            if (depth + 1 == HEADER_DEPTH || !read_struct(at, end, header, depth + 1)) return false;
            fields[id] = 0;
        } else if (!read_varint(at, end, &number)) {
            return false;
        } else if (type == (depth + 1 < HEADER_DEPTH ? THRIFT_I32 : THRIFT_I64)) {
            fields[id] = (int64_t)(number >> 1) ^ -(int64_t)(number & 1);
        } else if (type == THRIFT_BINARY) {
            size_t left = end - *at;
            *at += number < left ? number : left;
        } else {
            return false;
        }
    }
    return false;
}

/* If this fails with `*at` at the end, more bytes may complete the header. */
static bool read_header(const uint8_t **at, const uint8_t *end, PageHeader *header) {
    for (int depth = 0; depth < HEADER_DEPTH; depth++)
        for (int id = 0; id < HEADER_FIELDS; id++) header->fields[depth][id] = ABSENT;
    return read_struct(at, end, header, 0);
}

/* Whether the header has the struct for its type of page, with all the required fields. */
static bool is_complete(const PageHeader *header) {
    int64_t type = header->fields[0][PAGE_TYPE];
    int own = type == DATA_PAGE ? DATA_HEADER : type == DATA_PAGE_V2 ? DATA_HEADER_V2 : DICTIONARY_HEADER;
    int required = type == DATA_PAGE ? 4 : type == DATA_PAGE_V2 ? 6 : 2;
    for (int id = 1; id <= required; id++)
        if (header->fields[1][id] < 0) return false;
    return header->fields[0][own] != ABSENT;
}
