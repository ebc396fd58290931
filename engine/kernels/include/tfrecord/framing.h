/* A TFRecord file is a run of frames: a 64-bit length, its checksum, a record, its checksum. */
#ifndef FEEDLINE_FRAMING_H
#define FEEDLINE_FRAMING_H

#include <errno.h>
#include <unistd.h>

#include "../crc32c.h"
#include "../buffer.h"

enum {
    FRAME_HEADER = 12,
    FRAME_OVERHEAD = 16,
    LARGEST_RECORD = 1 << 30,
    /* Small enough to be still in the CPU's cache when the read returns. */
    READ_CHUNK = 1 << 17,
    /* Reading through a record of this size costs more than a system call for the next header. */
    WORTH_A_HOP = 1 << 13,
};

typedef enum { FRAMES_SOUND, FRAME_CUT, FRAME_BAD_LENGTH, FRAME_TOO_LARGE } FrameVerdict;

static inline uint32_t masked_checksum(const uint8_t *bytes, size_t size) {
    uint32_t checksum = crc32c_extend(0, bytes, size);
    return ((checksum >> 15) | (checksum << 17)) + 0xA282EAD8u;
}

static inline bool checksum_follows(const uint8_t *bytes, size_t size) {
    return masked_checksum(bytes, size) == load32(bytes + size);
}

static inline bool frame_is_sound(const uint8_t *frame, size_t size) {
    return size >= FRAME_OVERHEAD && load64(frame) == size - FRAME_OVERHEAD &&
           checksum_follows(frame, 8) && checksum_follows(frame + FRAME_HEADER, size - FRAME_OVERHEAD);
}

/* Append the end of each frame whose header lies in `bytes`, which are a file's from `*position`
 * on. `*position` moves to the first frame that was not taken. No frame may end past `limit`. */
static FrameVerdict scan_frames(const uint8_t *bytes, int64_t size, int64_t *position,
                                int64_t limit, Buffer *ends) {
    const int64_t start = *position;
    while (*position - start + FRAME_HEADER <= size) {
        const uint8_t *header = bytes + (*position - start);
        if (!checksum_follows(header, 8)) return FRAME_BAD_LENGTH;
        if (load64(header) > LARGEST_RECORD) return FRAME_TOO_LARGE;
        int64_t end = *position + (int64_t)load64(header) + FRAME_OVERHEAD;
        if (end > limit) return FRAME_CUT;
        buffer_append_int64(ends, *position = end);
    }
    return FRAMES_SOUND;
}

/* scan_frames on an open file, until `*position` reaches `stop`. Returns a verdict or -errno. */
static inline int scan_file(int descriptor, int64_t *position, int64_t stop, int64_t limit,
                            uint8_t chunk[READ_CHUNK], Buffer *ends) {
    for (size_t wanted = FRAME_HEADER; *position < stop;) {
        const int64_t start = *position, known = ends->size;
        const ssize_t size = pread(descriptor, chunk, wanted, start);
        if (size < 0 && errno == EINTR) continue;
        if (size < FRAME_HEADER) return size < 0 ? -errno : FRAME_CUT;
        FrameVerdict verdict = scan_frames(chunk, size, position, limit, ends);
        if (verdict != FRAMES_SOUND) return verdict;
        int64_t frames = (ends->size - known) / sizeof(int64_t);
        wanted = *position - start > frames * WORTH_A_HOP ? FRAME_HEADER : READ_CHUNK;
    }
    return FRAMES_SOUND;
}

#endif
