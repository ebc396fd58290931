#!/usr/bin/env bash
# Writes photo.png as the kinds of JPEG that Pillow reads but cannot write. Needs libjpeg's cjpeg.
set -euo pipefail
cd "$(dirname "$0")"

encode() {
    "${PYTHON:-python}" -c '
import sys
from PIL import Image
Image.open("photo.png").resize((101, 75)).save(sys.stdout.buffer, "PPM")' |
        cjpeg -quality 60 "${@:2}" > "$1.jpg"
}

encode sampled-1x2 -sample 1x2
encode sampled-4x1 -sample 4x1
encode sampled-4x2 -sample 4x2 -restart 1
encode sampled-3x1 -sample 3x1
encode sampled-mixed -sample 2x2,2x1,1x2
encode sampled-coarse-luma -sample 1x1,2x2,2x2
encode sampled-grey -grayscale -sample 2x2
encode arithmetic -arithmetic
encode scan-per-colour -scans <(echo "0; 1; 2;")
