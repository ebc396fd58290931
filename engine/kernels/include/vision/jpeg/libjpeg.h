/* The interface of a libjpeg-turbo that is found at run time, so that building needs no headers. */

#pragma once

#include <dlfcn.h>
#include <stddef.h>
#include <stdint.h>

enum { COLOURS_GREY = 1, COLOURS_RGB = 2, COLOURS_CMYK = 4, MESSAGE_SIZE = 200 };

/* The leading fields of libjpeg's structures, which are the same in all its versions. */

typedef struct Decompressor Decompressor;

typedef struct {
    void (*error_exit)(Decompressor *);
    void (*emit_message)(Decompressor *, int level);
    void (*output_message)(Decompressor *);
    void (*format_message)(Decompressor *, char *text);
    void (*reset_error_mgr)(Decompressor *);
    int msg_code, msg_parm[20];
    void *rest[16];
} ErrorManager;

struct Decompressor {
    ErrorManager *err;
    void *mem, *progress, *client_data;
    int is_decompressor, global_state;
    struct {
        const uint8_t *next_input_byte;
        size_t bytes_in_buffer;
    } *src;
    unsigned image_width, image_height;
    int num_components, jpeg_color_space, out_color_space;
    unsigned scale_num, scale_denom;
    double output_gamma;
    int options[12];
    unsigned output_width, output_height;
    int out_color_components, output_components, rec_outbuf_height, actual_number_of_colors;
    void *colormap;
    unsigned output_scanline;
    int input_scan_number;
    void *rest[64];
};

/* The part of a decompressor that turns codes into coefficients. Returning 0 stops it. */
typedef struct {
    void (*start_pass)(Decompressor *);
    int (*decode_mcu)(Decompressor *, int16_t **blocks);
} EntropyDecoder;

/* Each interface version, with the size of its decompressor on 64-bit systems. The library
 * compares both with its own and refuses a mismatch, which is how `bind_libjpeg` finds its own. */
static const struct {
    int version;
    size_t size;
} KNOWN_INTERFACES[] = {{62, 632}, {80, 656}};

static struct {
    int interface, may_walk;
    ErrorManager *(*std_error)(ErrorManager *);
    void (*CreateDecompress)(Decompressor *, int version, size_t size);
    void (*mem_src)(Decompressor *, const uint8_t *, unsigned long);
    int (*read_header)(Decompressor *, int require_image);
    int (*start_decompress)(Decompressor *);
    unsigned (*read_scanlines)(Decompressor *, uint8_t **rows, unsigned count);
    void (*crop_scanline)(Decompressor *, unsigned *left, unsigned *width);
    unsigned (*skip_scanlines)(Decompressor *, unsigned count);
    int (*finish_decompress)(Decompressor *);
    void (*destroy_decompress)(Decompressor *);
} libjpeg;

/* Returns 0 unless the loaded library at `path` links to libjpeg-turbo. */
static int find_libjpeg(const char *path) {
    void *library = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
    if (!library) return 0;
    /* Other makers' libraries cannot crop, and lay their structures out differently. */
#define FIND(name) (*(void **)&libjpeg.name = dlsym(library, "jpeg_" #name))
    return FIND(std_error) && FIND(CreateDecompress) && FIND(mem_src) && FIND(read_header) &&
           FIND(start_decompress) && FIND(read_scanlines) && FIND(finish_decompress) &&
           FIND(destroy_decompress) && FIND(crop_scanline) && FIND(skip_scanlines);
#undef FIND
}

/* A decompressor ends with pointers to its parts, of which this is the fifth from the end.
 * That is private to the library, so it is used only with versions that have been verified. */
static EntropyDecoder *entropy_decoder_of(Decompressor *state) {
    return ((EntropyDecoder **)((char *)state + KNOWN_INTERFACES[libjpeg.interface].size))[-5];
}
