/* A libjpeg decompressor, and which of its complaints mean that a file is damaged. */

#pragma once

#include <setjmp.h>
#include <stdio.h>

#include "walk.h"
#include "libjpeg.h"

/* Each scan of a progressive file costs a pass over the image, and takes only a few bytes. */
enum { MOST_SCANS = 500 };

/* Starts zeroed. After a function returns 0, `message` says why, or is empty if memory ran out. */
typedef struct {
    Decompressor state;
    ErrorManager errors;
    jmp_buf failure;
    char message[MESSAGE_SIZE];
    const uint8_t *file;
    size_t file_size;
    Walk walk;
    Scratch headers, segment, pixels;
    Codes codes;
} JpegDecoder;

static void on_error(Decompressor *state) {
    JpegDecoder *decoder = (JpegDecoder *)state;
    state->err->format_message(state, decoder->message);
    longjmp(decoder->failure, 1);
}

/* Stray bytes cost no pixel if they lie between headers, or are the zeros that cameras pad with. */
static int is_padding(const JpegDecoder *decoder) {
    const Decompressor *state = &decoder->state;
    size_t count = state->err->msg_parm[0];
    if (state->input_scan_number == 0) return 1;
    if (count > decoder->file_size - state->src->bytes_in_buffer) return 0;
    for (const uint8_t *at = state->src->next_input_byte; count; count--)
        if (*--at) return 0;
    return 1;
}

/* Some writers leave other bytes before the end marker. The walk tells them from damage where it
 * can, and no walk is under way when libjpeg reads the scan itself. */
static int is_spare(JpegDecoder *decoder) {
    if (decoder->state.err->msg_parm[1] != END_OF_IMAGE) return 0;
    return !start_walk(&decoder->walk, &decoder->codes, &decoder->segment, decoder->file,
                       decoder->file_size, (Span){0, 0}, (Span){0, 0}) ||
           ends_with_spare_bytes(&decoder->walk);
}

/* libjpeg only warns of damage, and invents pixels. Its codes vary by version; its texts do not. */
static void on_message(Decompressor *state, int level) {
    JpegDecoder *decoder = (JpegDecoder *)state;
    char *text = decoder->message;
    if (state->input_scan_number > MOST_SCANS) {
        snprintf(text, MESSAGE_SIZE, "It has over %d scans", MOST_SCANS);
        longjmp(decoder->failure, 1);
    }
    if (level >= 0) return;
    state->err->format_message(state, text);
    if (strstr(text, "extraneous bytes") && (is_padding(decoder) || is_spare(decoder))) return;
    if (strstr(text, "Corrupt") || strstr(text, "Premature") || strstr(text, "Inconsistent"))
        longjmp(decoder->failure, 1);
}

static void start_afresh(JpegDecoder *decoder) {
    if (decoder->state.mem) libjpeg.destroy_decompress(&decoder->state);
    decoder->state.err = libjpeg.std_error(&decoder->errors);
    decoder->errors.error_exit = on_error;
    decoder->errors.emit_message = on_message;
    libjpeg.CreateDecompress(&decoder->state, KNOWN_INTERFACES[libjpeg.interface].version,
                             KNOWN_INTERFACES[libjpeg.interface].size);
}

/* A new decompressor each time, or a file that lacks a table would use the last file's. */
static void open_jpeg(JpegDecoder *decoder, const uint8_t *file, size_t size) {
    start_afresh(decoder);
    decoder->file = file;
    decoder->file_size = size;
    libjpeg.mem_src(&decoder->state, file, size);
    libjpeg.read_header(&decoder->state, 1);
}

static void release_decoder(JpegDecoder *decoder) {
    if (decoder->state.mem) libjpeg.destroy_decompress(&decoder->state);
    free(decoder->headers.data);
    free(decoder->segment.data);
    free(decoder->pixels.data);
}

static int is_accepted(JpegDecoder *decoder) {
    if (setjmp(decoder->failure)) return 0;
    start_afresh(decoder);
    return 1;
}

/* Use the libjpeg-turbo that the loaded library at `path` links to. Returns 0 if there is none,
 * or if its interface is not a known one. No decoder may be in use meanwhile. */
static int bind_libjpeg(JpegDecoder *decoder, const char *path, int may_walk) {
    if (!find_libjpeg(path)) return 0;
    libjpeg.may_walk = may_walk;
    int count = sizeof KNOWN_INTERFACES / sizeof *KNOWN_INTERFACES;
    for (libjpeg.interface = 0; libjpeg.interface < count; libjpeg.interface++)
        if (is_accepted(decoder)) return 1;
    return 0;
}

static int measure_jpeg(JpegDecoder *decoder, const uint8_t *file, size_t size, int64_t *shape) {
    if (setjmp(decoder->failure)) return 0;
    open_jpeg(decoder, file, size);
    shape[0] = decoder->state.image_height;
    shape[1] = decoder->state.image_width;
    return 1;
}
