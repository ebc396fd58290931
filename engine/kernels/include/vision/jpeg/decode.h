/* Decoding part of a JPEG to exactly the pixels that libjpeg-turbo gives for the whole.
 *
 * Most of libjpeg's time goes into Huffman codes, and its own cropping decodes all those above and
 * beside the crop. So it is shown the headers of a smaller image, and its entropy decoder is
 * replaced by a walk that hands over that part's coefficients. If the walk meets anything unusual
 * or wrong, libjpeg decodes the whole file by itself, and judges it. A version of libjpeg with
 * which that replacement has not been verified crops by its public calls instead.
 */

#pragma once

#include "decoder.h"

/* In place. JPEG files store inks inverted, so each colour is a product with black. */
static void inks_to_rgb(uint8_t *row, unsigned width) {
    for (size_t x = 0; x < width; x++) {
        unsigned black = row[4 * x + 3];
        for (int channel = 0; channel < 3; channel++)
            row[3 * x + channel] = (row[4 * x + channel] * black + 127) / 255;
    }
}

/* In place. libjpeg would do this, but not for lossless files. */
static void grey_to_rgb(uint8_t *row, unsigned width) {
    for (size_t x = width; x--;) memset(row + 3 * x, row[x], 3);
}

static void start_decoding(JpegDecoder *decoder, const uint8_t *file, size_t size) {
    Decompressor *state = &decoder->state;
    open_jpeg(decoder, file, size);
    int count = state->num_components;
    state->out_color_space = count == 1 ? COLOURS_GREY : count == 4 ? COLOURS_CMYK : COLOURS_RGB;
    libjpeg.start_decompress(state);
}

/* Read the next `count` rows. One more row fits after them. */
static int read_pixels(JpegDecoder *decoder, int64_t count, Patch *patch) {
    Decompressor *state = &decoder->state;
    size_t stride = (size_t)state->output_width * (state->output_components == 4 ? 4 : 3);
    uint8_t *pixels = reserve(&decoder->pixels, stride * (count + 1));
    decoder->message[0] = 0;
    if (!pixels) return 0;
    for (uint8_t *row = pixels; row < pixels + count * stride; row += stride) {
        if (!libjpeg.read_scanlines(state, &row, 1)) return 0;
        if (state->out_color_space == COLOURS_CMYK) inks_to_rgb(row, state->output_width);
        if (state->out_color_space == COLOURS_GREY) grey_to_rgb(row, state->output_width);
    }
    *patch = (Patch){pixels, 0, 0, stride};
    return 1;
}

static int decode_whole(JpegDecoder *decoder, const uint8_t *file, size_t size, Patch *patch) {
    if (setjmp(decoder->failure)) return 0;
    start_decoding(decoder, file, size);
    if (!read_pixels(decoder, decoder->state.output_height, patch)) return 0;
    libjpeg.finish_decompress(&decoder->state);
    return 1;
}

/* The pixels of the walk's box of units. */
static void find_box(const Walk *walk, Span *rows, Span *columns) {
    const Scan *scan = &walk->scan;
    *rows = (Span){walk->rows.begin * scan->unit_height,
                   clamp(walk->rows.end * scan->unit_height, 0, scan->height)};
    *columns = (Span){walk->columns.begin * scan->unit_width,
                      clamp(walk->columns.end * scan->unit_width, 0, scan->width)};
}

/* Skipping to the very end would read nothing more, and so miss damage below the box. The last
 * row is therefore decoded too. */
static int decode_cropped(JpegDecoder *decoder, const uint8_t *file, size_t size, Patch *patch) {
    Decompressor *state = &decoder->state;
    Span rows, columns;
    if (setjmp(decoder->failure)) return 0;
    find_box(&decoder->walk, &rows, &columns);
    unsigned left = columns.begin, width = length_of(columns);
    start_decoding(decoder, file, size);
    libjpeg.crop_scanline(state, &left, &width);
    if (rows.begin) libjpeg.skip_scanlines(state, rows.begin);
    if (!read_pixels(decoder, length_of(rows), patch)) return 0;
    if (rows.end < state->output_height) {
        uint8_t *unused = (uint8_t *)decoder->pixels.data + length_of(rows) * patch->stride;
        libjpeg.skip_scanlines(state, state->output_height - rows.end - 1);
        libjpeg.read_scanlines(state, &unused, 1);
    }
    libjpeg.finish_decompress(state);
    patch->top = rows.begin;
    patch->left = left;
    return 1;
}

static int supply_unit(Decompressor *state, int16_t **blocks) {
    return read_unit(&((JpegDecoder *)state)->walk, blocks);
}

/* The same code, compiled with the shifts that take their count from any register. */
WITH_AVX2 static int supply_unit_quickly(Decompressor *state, int16_t **blocks) {
    return read_unit(&((JpegDecoder *)state)->walk, blocks);
}

static int decode_walked(JpegDecoder *decoder, const uint8_t *file, Patch *patch) {
    const Walk *walk = &decoder->walk;
    const Scan *scan = &walk->scan;
    Span rows, columns;
    if (setjmp(decoder->failure)) return 0;
    find_box(walk, &rows, &columns);
    uint8_t *headers = reserve(&decoder->headers, scan->data - file);
    if (!headers) return 0;
    memcpy(headers, file, scan->data - file);
    uint8_t *frame = headers + (scan->frame - file);
    write_u16(frame + 5, length_of(rows));
    write_u16(frame + 7, length_of(columns));

    start_decoding(decoder, headers, scan->data - file);
    entropy_decoder_of(&decoder->state)->decode_mcu = use_avx2 ? supply_unit_quickly : supply_unit;
    if (!read_pixels(decoder, length_of(rows), patch)) return 0;
    patch->top = rows.begin;
    patch->left = columns.begin;
    return walk->passed == walk->total;
}

/* RGB pixels that cover `rows` and `columns`, and last until the decoder's next use. */
static int decode_jpeg(JpegDecoder *decoder, const uint8_t *file, size_t size, Span rows,
                       Span columns, Patch *patch) {
    int is_walkable =
        start_walk(&decoder->walk, &decoder->codes, &decoder->segment, file, size, rows, columns);
    if (is_walkable && (libjpeg.may_walk ? decode_walked(decoder, file, patch)
                                         : decode_cropped(decoder, file, size, patch)))
        return 1;
    return decode_whole(decoder, file, size, patch);
}
